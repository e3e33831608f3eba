"""A PNG's pixel stream, filtered and compressed strip by strip so that every core takes part."""

from typing import NamedTuple

import numpy as np
from isal import isal_zlib

from imaging.quantise import Output
from imaging.raster import Floats

_ZLIB_HEADER, _LAST_BLOCK = b"\x78\x01", b"\x03\x00"
_ADLER_MODULUS = 65521
_SUB, _UP = 1, 2


class _Piece(NamedTuple):
    deflated: bytes
    adler: int
    length: int


def pixel_stream(output: Output) -> list[bytes]:
    """Parts of one zlib stream."""
    quantise, pixel = output.quantiser(), output.channels * output.bits // 8

    def compress(strip: Floats, rows: slice) -> _Piece:
        samples = quantise(strip, rows).astype(f">u{output.bits // 8}", copy=False)
        lines = samples.reshape(len(samples), -1).view(np.uint8)
        filtered = np.empty((len(lines), 1 + lines.shape[1]), np.uint8)
        filtered[1:, 0] = _UP
        np.subtract(lines[1:], lines[:-1], out=filtered[1:, 1:])
        # The row above the first is another strip's.
        filtered[0] = np.concatenate([np.array([_SUB], np.uint8), lines[0]])
        filtered[0, 1 + pixel :] -= lines[0, :-pixel]
        # On photographs, slower settings take several times as long to save a few percent.
        deflater = isal_zlib.compressobj(1, wbits=-15)
        deflated = deflater.compress(filtered.data) + deflater.flush(isal_zlib.Z_SYNC_FLUSH)
        return _Piece(deflated, isal_zlib.adler32(filtered.data), filtered.size)

    pieces = output.light.each_strip(compress)
    return [_ZLIB_HEADER, *(piece.deflated for piece in pieces), _LAST_BLOCK + _adler(pieces)]


def _adler(pieces: list[_Piece]) -> bytes:
    """The checksum of the whole from those of its pieces (RFC 1950)."""
    low, high = 1, 0
    for _, adler, length in pieces:
        high = (high + (adler >> 16) + length * (low - 1)) % _ADLER_MODULUS
        low = (low + (adler & 0xFFFF) - 1) % _ADLER_MODULUS
    return (high << 16 | low).to_bytes(4)
