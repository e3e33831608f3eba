"""Small files that would cost gigabytes, read in a process that cannot have them."""

import struct
import subprocess
import sys
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from imaging.formats import av1, heif_items
from imaging.limits import DEFAULT_MAX_PIXELS
from imaging.reading import probe
from tests.imaging.scenes import exr, photo, saved
from tests.imaging.test_exr import window
from tests.imaging.test_hdr_formats import with_chunk
from tests.imaging.test_raw import retagged
from tests.imaging.test_tiff import by_hand

FLOATS = {258: [32] * 3, 259: [8], 339: [3] * 3}
TILES = {"places": (324, 325)}
CAPPED = """
import resource, sys
from pathlib import Path
from imaging.errors import ImageError
from imaging.reading import read
from imaging.writing import write_sdr

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 400 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
for path in sys.argv[1:]:
    try:
        picture = read(Path(path).read_bytes())
        print(write_sdr(picture.light, "png", picture, metadata="all").width, flush=True)
    except ImageError as error:
        print(error, flush=True)
"""


def compressed_xmp(packet, copies=1):
    png, payload = photo("PNG"), b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(packet)
    return png[:33] + with_chunk(png, b"iTXt", payload)[33 : 45 + len(payload)] * copies + png[33:]


def long_namespace(length, encoding="utf-8"):
    uses = "".join(f"<n:a{index}/>" for index in range(5000))
    return f'<r xmlns:n="{"u" * length}">{uses}</r>'.encode(encoding)


def tags_sharing_their_bytes():
    entries = b"".join(struct.pack("<HHII", tag, 7, 900_000, 8) for tag in range(1, 5001))
    exif = b"II*\0" + struct.pack("<IH", 8, 5000) + entries + bytes(900_000)
    return with_chunk(saved(np.zeros((64, 96), "u1"), "PNG"), b"eXIf", exif)


def tile_of_a_huge_jpeg():
    tile = bytearray(imagecodecs.jpeg_encode(np.zeros((16, 16, 3), "u1")))
    struct.pack_into(">HH", tile, tile.index(b"\xff\xc0") + 5, 30_000, 30_000)
    return by_hand([bytes(tile)], {258: [8] * 3, 259: [7], 322: [16], 323: [16]}, 16, 16, **TILES)


def resized_png(width, height):
    return photo("PNG")[:16] + struct.pack(">II", width, height) + photo("PNG")[24:]


def gif_that_clears_a_huge_frame():
    screen = b"GIF89a" + struct.pack("<HHB8x", 16, 16, 0x80)
    frame = b"," + struct.pack("<4Hx", 0, 0, 30_000, 30_000)
    return screen + b"!\xf9\4\x09\0\0\1\0" + frame + b"\2\2\x44\1\0;"


def strips_sharing_their_bytes():
    data = by_hand(
        [zlib.compress(bytes(12 * 14_000))] + [b"0"] * 13_999, FLOATS | {278: [1]}, 14_000, 14_000
    )
    return retagged(data, StripOffsets=[8] * 14_000, StripByteCounts=[190] * 14_000)


def endless_scans():
    data = saved(np.zeros((4000, 4000), "u1"), "JPEG", progressive=True)
    first = data.index(b"\xff\xda")
    scan = data[data.index(b"\xff\xda", first + 2) :][:10]
    last = data.rindex(b"\xff\xda")
    return data[:last] + scan * 3000 + data[last:]


def avif_of_a_larger_frame():
    data = imagecodecs.avif_encode(np.zeros((512, 512, 3), "u1"), 50, speed=10)
    start = data.index(b"ispe") + 8
    return data[:start] + struct.pack(">II", 16, 16) + data[start + 8 :]


CASES = {
    "lying box": (avif_of_a_larger_frame, "262,144 pixels in place of 256"),
    "huge frame": (gif_that_clears_a_huge_frame, "900,000,000 pixels"),
    "shared strips": (strips_sharing_their_bytes, "far less"),
    "endless scans": (endless_scans, "too many scans"),
    "empty strip": (lambda: by_hand([b""], FLOATS, 14_000, 14_000), "empty"),
    "short strip": (lambda: by_hand([zlib.compress(b"0")], FLOATS, 14_000, 14_000), "far less"),
    "huge tile": (
        lambda: by_hand([b"0"], FLOATS | {322: [12_288], 323: [12_288]}, 16, 16, **TILES),
        "smaller tiles",
    ),
    "lying tile": (tile_of_a_huge_jpeg, "far larger"),
    "display window": (
        lambda: exr({"RGB": np.ones((1, 1, 3), "f4")}, displayWindow=window(0, 0, 14_000, 14_000)),
        "so small",
    ),
    "one row": (lambda: resized_png(100_000_000, 1), "for a side"),
    "one column": (lambda: b"#?RADIANCE\n\n-Y 100000000 +X 1\n", "for a side"),
    "one row of bits": (lambda: b"P4 100000000 1\n", "for a side"),
    "many packets": (lambda: compressed_xmp(b"<a>" + b"<b/>" * 2**21 + b"</a>", 200), "96"),
    "long namespace": (lambda: compressed_xmp(long_namespace(10**6)), "96"),
    "wide namespace": (lambda: compressed_xmp(long_namespace(500_000, "utf-16-le") + b" >"), "96"),
    "shared bytes": (tags_sharing_their_bytes, "96"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory in Linux's way")
def test_each_gets_a_refusal_or_a_result_in_little_memory(tmp_path):
    for name, (build, _) in CASES.items():
        (tmp_path / name).write_bytes(build())
    command = [sys.executable, "-c", CAPPED, *(tmp_path / name for name in CASES)]
    answers = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout.splitlines()
    for (name, (_, wanted)), answer in zip(CASES.items(), answers, strict=True):
        assert wanted in answer, name


@pytest.mark.parametrize(
    "build",
    [
        lambda: saved(Image.new("1", (4961, 7016)), "TIFF", compression="group4"),
        lambda: exr({"RGB": np.zeros((1, 1, 3), "f2")}, displayWindow=window(0, 0, 8192, 4320)),
        lambda: saved(Image.new("L", (12_000, 12_000)), "PNG"),
    ],
    ids=["blank A4 scan", "black 8K frame", "flat graphic"],
)
def test_a_large_flat_picture_is_within_the_limits(build):
    assert probe(BytesIO(build()), max_pixels=DEFAULT_MAX_PIXELS).pixels > 34e6


def test_the_frame_size_is_found_in_the_long_header_that_video_encoders_write():
    data = imagecodecs.avif_encode(np.zeros((2, 70, 90, 3), "u1"), 50, speed=10)
    container = heif_items.parse(BytesIO(data))
    assert av1.frame_pixels(container.data(container.items[container.primary])) == 70 * 90
