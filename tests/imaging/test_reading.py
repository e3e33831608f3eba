import struct
from contextlib import suppress
from functools import cache
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from imaging import icc
from imaging.errors import ImageError, TooManyPixelsError, UnknownFormatError
from imaging.gainmap import parameters
from imaging.gainmap.parameters import Parameters
from imaging.reading import probe, read
from imaging.writing import write_hdr, write_sdr
from tests.imaging.scenes import photo, picture, saved, scene
from tests.imaging.test_hdr_formats import dng, tiff
from tests.imaging.test_metadata import TAGS, XMP
from tests.imaging.test_photos import RGB, SPACES

KINDS = [
    "exr",
    "hdr",
    "pfm",
    "tiff",
    "png",
    "avif",
    "jxl",
    "jpeg",
    "ultrahdr",
    "webp",
    "heic",
    "dng",
    "bmp",
    "gif",
    "ppm",
    "jpeg2000",
    "jxr",
]


@cache
def sample(kind):
    if kind == "pfm":
        return b"PF\n96 64\n-1\n" + scene().tobytes()
    if kind in ("bmp", "gif", "ppm", "jpeg2000"):
        return saved(RGB, kind)
    if kind == "jxr":
        return imagecodecs.jpegxr_encode(scene().astype("f2"))
    if kind in ("heic", "dng"):
        return photo("HEIF", 6, TAGS) if kind == "heic" else dng()
    source = read(photo(tags=TAGS, xmp=XMP))
    write = write_sdr if kind in ("jpeg", "ultrahdr", "webp") else write_hdr
    return write(source.light, kind, source, metadata="all").data


def test_an_empty_file_and_an_unknown_one_are_told_apart():
    with pytest.raises(ImageError, match="empty"):
        read(b"")
    with pytest.raises(UnknownFormatError, match=r"OpenEXR.*JPEG"):
        read(b"%PDF-1.7" + bytes(100))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("missing", [40, 0.3, 0.7])
def test_a_cut_off_file_is_refused(kind, missing):
    data = sample(kind)
    with pytest.raises(ImageError, match="damaged"):
        read(data[: -missing if missing > 1 else -int(missing * len(data))])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "extra", [b"\n", bytes(64), b"\xff\xd8\xff\xe1 a video, or a note" * 9], ids=len
)
def test_bytes_after_the_end_change_nothing(kind, extra):
    np.testing.assert_array_equal(
        read(sample(kind) + extra).light.array(), read(sample(kind)).light.array()
    )


def test_a_jpeg_that_was_cut_off_and_then_closed_is_refused_but_a_grey_one_is_not():
    with pytest.raises(ImageError, match="cut off"):
        read(photo()[:-300] + b"\xff\xd9")
    assert read(saved(RGB * 0 + 128, "JPEG")).light.size == (96, 64)


@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_gives_the_value_the_limit_and_the_setting(kind):
    assert read(sample(kind), max_pixels=96 * 64).light.size == (96, 64)
    with pytest.raises(TooManyPixelsError, match=r"6,144 pixels.*6,143.*DODGEBURN_MAX_PIXELS"):
        read(sample(kind), max_pixels=96 * 64 - 1)


def test_the_limit_is_applied_before_any_pixel_is_decoded():
    png = bytearray(sample("png"))
    struct.pack_into(">II", png, 16, 2**30, 2**30)
    for data in (bytes(png), b"#?RADIANCE\n\n-Y 90000 +X 90000\n", b"Pf\n90000 90000\n-1\n"):
        with pytest.raises(TooManyPixelsError):
            read(data)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "dng"])
def test_probing_reads_little_of_a_large_file(kind):
    class Counting(BytesIO):
        count = 0

        def read(self, size=-1):
            self.count += len(data := super().read(size))
            return data

    file = Counting(sample(kind) + bytes(2**23))
    assert probe(file).width == 96
    assert file.count < 2**19
    assert file.tell() == 0


@pytest.mark.parametrize("format", ["PNG", "WEBP", "AVIF", "JXL", "GIF"])
def test_animations_are_refused(format):
    if format == "JXL":
        data = imagecodecs.jpegxl_encode(np.stack([RGB, ~RGB]), effort=1)
    else:
        data = saved(RGB, format, save_all=True, append_images=[Image.fromarray(~RGB)])
    with pytest.raises(ImageError, match=r"animated.*one frame"):
        probe(BytesIO(data))


def test_samples_that_are_not_light_are_refused():
    with pytest.raises(ImageError, match="CIELAB"):
        read(tiff(RGB, photometric="cielab"))


def test_only_exr_takes_a_layer():
    with pytest.raises(ImageError, match="Only OpenEXR"):
        read(sample("jpeg"), layer="diffuse")


def spoiled(data, changes):
    data = bytearray(data)
    for position, value in changes:
        data[position % len(data)] = value
    return bytes(data)


CHANGES = st.lists(st.tuples(st.integers(-400, 1400), st.integers(0, 255)), min_size=1, max_size=4)


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("kind", KINDS)
@given(changes=CHANGES, length=st.none() | st.integers(1, 1400))
def test_a_spoiled_file_gives_finite_light_or_a_clear_error(kind, changes, length):
    with suppress(ImageError):
        decoded = read(spoiled(sample(kind), changes)[:length], max_pixels=100_000)
        assert np.isfinite(decoded.light.array()).all()
        assert write_sdr(decoded.light, "jpeg", decoded, metadata="all").data


@given(st.sampled_from(sorted(SPACES)), CHANGES)
def test_a_spoiled_profile_still_gives_finite_light(name, changes):
    with suppress(ImageError):
        data = saved(RGB[:8, :8], "PNG", icc_profile=spoiled(SPACES[name][1], changes))
        assert np.isfinite(read(data).light.array()).all()


@given(st.binary(max_size=200))
def test_bytes_that_are_no_profile_mean_srgb(data):
    assert icc.space_of(data).interpretation.transfer == "srgb"


@settings(max_examples=15)
@given(st.sampled_from(["hdr", "png", "avif", "jxl"]), st.integers(1, 600), st.integers(1, 40))
def test_headers_give_the_size_that_was_written(format, width, height):
    source = picture(scene(2, width, height))
    header = probe(BytesIO(write_hdr(source.light, format, source).data))
    assert (header.width, header.height, header.hdr) == (width, height, True)


@given(st.sampled_from(["JPEG", "WEBP", "lossless"]), st.integers(1, 600), st.integers(1, 40))
def test_photo_headers_give_the_size_that_was_saved(format, width, height):
    image = Image.new("RGB", (width, height))
    data = saved(image, "WEBP", lossless=True) if format == "lossless" else saved(image, format)
    header = probe(BytesIO(data))
    assert (header.width, header.height, header.hdr) == (width, height, False)


@given(st.floats(-6, 0), st.floats(0.01, 6), st.floats(0.01, 6), st.floats(0.2, 4))
def test_gain_map_parameters_survive_both_notations(low, high, headroom, gamma):
    stated = Parameters((low,), (high,), headroom, (gamma,))
    iso, xmp = parameters.to_iso(stated), parameters.to_xmp(stated)
    for found in (parameters.from_iso(iso), parameters.from_xmp(xmp)):
        numbers = (*found.low, *found.high, found.headroom, *found.gamma)
        assert numbers == pytest.approx((low, high, headroom, gamma), abs=1e-6)
