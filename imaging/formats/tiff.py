"""TIFF, and the raw files that look like one."""

import struct
from io import BytesIO
from typing import Any, BinaryIO, cast

import imagecodecs
import numpy as np
from isal import isal_zlib
from PIL import TiffTags
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT, TiffPage

from imaging import colour, icc, transfer
from imaging.colour import Space
from imaging.declared import Request
from imaging.errors import ImageError
from imaging.formats import dng, raw, tiff_pages
from imaging.metadata import Metadata
from imaging.orientation import upright, upright_size
from imaging.picture import Header, Picture
from imaging.quantise import Output
from imaging.raster import Floats, Samples
from imaging.samples import cast_to_16_bits, picture_of, unpremultiplied

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_LOG_ENCODED = (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
_COLOUR_CHANNELS = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
# Sony, Samsung, Nikon, Kodak and Pentax, some of whose raw files name no colour filter.
_MAKERS_COMPRESSIONS = (32767, 32770, 34713, 65000, 65535)


def probe(file: BinaryIO, request: Request) -> Header:
    pages = tiff_pages.pages_of(file)
    if Tag.DNGVersion in pages[0].tags:
        return dng.probe(file, request, pages)
    if (page := _main_page(pages)) is None:
        return raw.probe(file, request)
    hdr = page.sampleformat == SAMPLEFORMAT.IEEEFP or page.photometric in _LOG_ENCODED
    pixels = tiff_pages.checked_pixels(file, page)
    size = upright_size(page.imagewidth, page.imagelength, _orientation(page))
    return Header("tiff", *size, pixels, hdr or icc.is_hdr(page.iccprofile or b"", request))


def decode(data: bytes, request: Request) -> Picture:
    pages = tiff_pages.pages_of(BytesIO(data))
    if Tag.DNGVersion in pages[0].tags:
        return dng.decode(data, request, pages)
    if (page := _main_page(pages)) is None:
        return raw.decode(data, request)
    packet = page.tags.valueof(Tag.XMLPacket, b"")
    metadata = Metadata.parse(data, packet.encode() if isinstance(packet, str) else bytes(packet))
    premultiplied = page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,)
    profile = page.iccprofile or b""

    if page.photometric in _LOG_ENCODED:
        samples = imagecodecs.tiff_decode(data, _index(page))
        space = Space.of(colour.XYZ, transfer.linear) if samples.ndim == 3 else colour.LINEAR
    elif (samples := _samples(page, data)).dtype.kind == "f":
        space = (icc.space_of(profile) if profile else None) or colour.LINEAR
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        inks, alpha = samples[..., :4], samples[..., 4:]
        samples, space = icc.interpret_cmyk(inks, profile, request)
        if alpha.size:
            samples = np.dstack(
                [samples, alpha * (257 if samples.itemsize > alpha.itemsize else 1)]
            )
        premultiplied = False
    else:
        # Integer samples were multiplied by alpha after their curve, so it is undone before it.
        if premultiplied:
            samples, premultiplied = unpremultiplied(samples, 8 * samples.itemsize), False
        samples, space = icc.interpret(samples, profile, request)
    orientation = _orientation(page)
    return picture_of(
        samples, space, metadata, request, orientation=orientation, premultiplied=premultiplied
    )


def encode(output: Output) -> bytes:
    """Strips are compressed in the strip loop, and Pillow writes the directory with its EXIF."""
    quantise, floats = output.quantiser(), output.transfer == "linear"
    predict = imagecodecs.floatpred_encode if floats else imagecodecs.delta_encode

    def compress(strip: Floats, rows: slice) -> bytes:
        return isal_zlib.compress(predict(quantise(strip, rows), axis=-2), 1)

    light = output.light
    strips = light.each_strip(compress)
    sizes = [len(strip) for strip in strips]
    tags = output.metadata.directory() | {
        Tag.ImageWidth: light.width,
        Tag.ImageLength: light.height,
        Tag.BitsPerSample: (output.bits,) * output.channels,
        Tag.SamplesPerPixel: output.channels,
        Tag.SampleFormat: (3 if floats else 1,) * output.channels,
        Tag.PhotometricInterpretation: int(PHOTOMETRIC.RGB),
        Tag.Compression: int(COMPRESSION.ADOBE_DEFLATE),
        Tag.Predictor: 3 if floats else 2,
        Tag.RowsPerStrip: light.strip_height,
        Tag.StripByteCounts: tuple(sizes),
        # Pillow counts these from the end of the directory.
        Tag.StripOffsets: tuple(np.cumsum([0, *sizes[:-1]]).tolist()),
        Tag.InterColorProfile: icc.build(output.primaries, output.transfer),
    }
    if output.alpha is not None:
        tags[Tag.ExtraSamples] = int(EXTRASAMPLE.ASSOCALPHA if floats else EXTRASAMPLE.UNASSALPHA)
    if output.metadata.xmp:
        tags[Tag.XMLPacket] = output.metadata.xmp
    start = SIGNATURES[0] + struct.pack("<I", 8)
    directory = ImageFileDirectory_v2(start)
    directory.tagtype[Tag.StripOffsets] = directory.tagtype[Tag.StripByteCounts] = TiffTags.LONG
    directory.update(tags)
    return b"".join([start, directory.tobytes(len(start)), *strips])


def _main_page(pages: list[TiffPage]) -> TiffPage | None:
    """The first page that is no thumbnail; None for a raw file, whose first page often is one."""
    if any(
        x.photometric in dng.SENSOR_DATA or x.compression in _MAKERS_COMPRESSIONS for x in pages
    ):
        return None
    return next((page for page in pages if not page.is_reduced), pages[0])


def _index(page: TiffPage) -> int:
    """The page's number for libtiff, which sees only the top level."""
    if page.is_subifd:
        raise ImageError("The TIFF file's picture lies under its thumbnail. Save it as RGB.")
    return page.index


def _from_ycbcr(page: TiffPage, data: bytes) -> Samples:
    if page.bitspersample != 8 or page.samplesperpixel != 3:
        raise ImageError(
            "The TIFF file holds YCbCr of a kind other than 3 x 8 bits. Save it as RGB."
        )
    # libtiff makes the flips of an orientation, but not its transposition.
    flips = (_orientation(page) - 1) % 4 + 1
    return upright(imagecodecs.tiff_decode(data, _index(page), asrgb=True)[..., :3], flips)


def _orientation(page: TiffPage) -> int:
    orientation = page.tags.valueof(Tag.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _samples(page: TiffPage, data: bytes) -> Samples:
    """Colour and alpha, channels last; integers fill 8 or 16 bits."""
    channels = _COLOUR_CHANNELS.get(cast(Any, page.photometric))
    signed = page.sampleformat not in (SAMPLEFORMAT.UINT, SAMPLEFORMAT.IEEEFP)
    if channels is None or signed:
        kind = "signed or complex" if signed else getattr(page.photometric, "name", "unknown")
        raise ImageError(f"The TIFF file holds {kind} samples. Save it as RGB, grey or CMYK.")
    if page.samplesperpixel < channels:
        raise ValueError("it has too few channels")
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression != COMPRESSION.JPEG:
        return np.ascontiguousarray(_from_ycbcr(page, data))
    samples = tiff_pages.samples_of(page, data)
    has_alpha = any(page.extrasamples[:1]) and page.samplesperpixel > channels
    samples = np.ascontiguousarray(samples[..., : channels + has_alpha])

    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return samples.astype(np.float32) if samples.itemsize > 4 else samples
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # Writers put 8-bit values in either byte of the 16-bit palette, or in both.
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return cast(Samples, palette[samples[..., 0].astype(np.uint16)])
    if (bits := page.bitspersample) > 16:
        samples = (samples >> (bits - 16)).astype(np.uint16)
    elif bits not in (8, 16):
        samples = cast_to_16_bits(samples.astype(np.uint16), bits)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        samples[..., 0] = ~samples[..., 0]
    return samples
