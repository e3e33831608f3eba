"""JPEG XL files with an ICC profile, which imagecodecs neither returns nor applies.

The profile is entropy-coded, so it is asked of the libjxl that imagecodecs has already loaded,
through that library's stable C interface.
"""

import ctypes
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_int, c_size_t, c_uint32, c_void_p
from functools import cache

import numpy as np

from imaging.errors import ImageError
from imaging.raster import Samples

_COLOUR_ENCODING, _FULL_IMAGE, _NEED_BUFFER = 0x100, 0x1000, 5
_PROFILE_OF_OUTPUT = 1
_DATA_TYPES = {"float32": 0, "uint8": 2, "uint16": 3}


class _PixelFormat(ctypes.Structure):
    _fields_ = (("channels", c_uint32), ("type", c_int), ("endianness", c_int), ("align", c_size_t))


def profile(data: bytes) -> bytes:
    """The profile of the samples that `decode` gives. The start of the file is enough."""
    with _decoder(data, _COLOUR_ENCODING) as (library, decoder):
        _expect(library.JxlDecoderProcessInput(decoder), _COLOUR_ENCODING)
        size = c_size_t()
        _expect(library.JxlDecoderGetICCProfileSize(decoder, _PROFILE_OF_OUTPUT, byref(size)))
        buffer = ctypes.create_string_buffer(size.value)
        _expect(library.JxlDecoderGetColorAsICCProfile(decoder, _PROFILE_OF_OUTPUT, buffer, size))
        return buffer.raw


def decode(data: bytes, shape: tuple[int, int, int], dtype: str) -> Samples:
    """Upright samples; integers fill their type."""
    samples = np.empty(shape, dtype)
    layout = byref(_PixelFormat(shape[2], _DATA_TYPES[dtype], 0, 0))
    address, size = c_void_p(samples.ctypes.data), c_size_t(samples.nbytes)
    with _decoder(data, _FULL_IMAGE) as (library, decoder):
        _expect(library.JxlDecoderProcessInput(decoder), _NEED_BUFFER)
        _expect(library.JxlDecoderSetImageOutBuffer(decoder, layout, address, size))
        _expect(library.JxlDecoderProcessInput(decoder), _FULL_IMAGE)
    return samples


def _expect(status: int, wanted: int = 0) -> None:
    if status != wanted:
        raise ValueError("its data is cut off or corrupt")


@contextmanager
def _decoder(data: bytes, events: int) -> Iterator[tuple[ctypes.CDLL, c_void_p]]:
    library = _library()
    decoder = c_void_p(library.JxlDecoderCreate(None))
    try:
        _expect(library.JxlDecoderSubscribeEvents(decoder, events))
        _expect(library.JxlDecoderSetInput(decoder, data, c_size_t(len(data))))
        yield library, decoder
    finally:
        library.JxlDecoderDestroy(decoder)


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(importlib.import_module("imagecodecs._jpegxl").__file__)
    if not hasattr(library, "JxlDecoderCreate"):
        raise ImageError(
            "The JPEG XL file has an ICC profile, which this build of imagecodecs cannot read. "
            "Convert it to PNG or TIFF."
        )
    library.JxlDecoderCreate.restype = c_void_p
    return library
