"""A half-float ZIP OpenEXR file, compressed strip by strip as the light is made.

The library needs the whole image at once, and takes more than twice as long over a larger file.
"""

import struct
from itertools import accumulate

import numpy as np
from isal import isal_zlib

from imaging import transfer
from imaging.quantise import Output
from imaging.raster import Floats, Samples

_START = b"v/1\x01\x02\0\0\0"
_HALF, _ZIP = 1, 3
_BLOCK_ROWS = 16


def exr_file(output: Output, attributes: dict[str, str | float]) -> bytes:
    quantise = output.quantiser()

    def compress(strip: Floats, rows: slice) -> list[bytes]:
        samples, tops = quantise(strip, rows), range(0, len(strip), _BLOCK_ROWS)
        return [_block(samples[top : top + _BLOCK_ROWS], rows.start + top) for top in tops]

    height = _BLOCK_ROWS * max(1, output.light.strip_height // _BLOCK_ROWS)
    blocks = [block for strip in output.light.each_strip(compress, height) for block in strip]
    header = _header(output, attributes)
    offsets = accumulate(map(len, blocks[:-1]), initial=len(header) + 8 * len(blocks))
    return b"".join([header, struct.pack(f"<{len(blocks)}Q", *offsets), *blocks])


def _header(output: Output, attributes: dict[str, str | float]) -> bytes:
    channel = struct.pack("<xi4x2i", _HALF, 1, 1)
    channels = b"".join(name.encode() + channel for name in sorted("RGBA"[: output.channels]))
    window = struct.pack("<4i", 0, 0, output.light.width - 1, output.light.height - 1)
    typed = [
        ("channels", "chlist", channels + b"\0"),
        ("chromaticities", "chromaticities", np.array(output.primaries, "<f4").tobytes()),
        ("compression", "compression", bytes([_ZIP])),
        ("dataWindow", "box2i", window),
        ("displayWindow", "box2i", window),
        ("lineOrder", "lineOrder", bytes(1)),
        ("screenWindowCenter", "v2f", bytes(8)),
    ]
    usual = {"pixelAspectRatio": 1, "screenWindowWidth": 1, "whiteLuminance": transfer.WHITE_NITS}
    for name, value in (usual | attributes).items():
        if isinstance(value, str):
            typed.append((name, "string", value.encode()))
        else:
            typed.append((name, "float", np.array(value, "<f4").tobytes()))
    packed = (f"{name}\0{kind}\0".encode() + _sized(value) for name, kind, value in typed)
    return b"".join([_START, *packed, b"\0"])


def _block(samples: Samples, top: int) -> bytes:
    """Rows of channels in alphabetical order; low bytes before high; each less the one before."""
    lines = np.ascontiguousarray(samples.view(np.uint16)[..., ::-1].transpose(0, 2, 1), "<u2")
    split = np.concatenate([lines, lines >> 8], None, dtype=np.uint8, casting="unsafe")
    split[1:] = np.diff(split) + 128
    deflated = isal_zlib.compress(split.data, 1)
    # Readers take a block that is not smaller than its pixels to be uncompressed.
    stored = deflated if len(deflated) < lines.nbytes else lines.tobytes()
    return top.to_bytes(4, "little") + _sized(stored)


def _sized(value: bytes) -> bytes:
    return len(value).to_bytes(4, "little") + value
