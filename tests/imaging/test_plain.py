import imagecodecs
import numpy as np
import pytest
from PIL import Image

from imaging.errors import ImageError
from imaging.formats.boxes import box
from imaging.reading import read
from tests.imaging.scenes import assert_same_light, codes, from_srgb, light_of, saved, scene, srgb

SIGNAL = srgb(scene())
RGB = codes(SIGNAL)


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        *(("BMP", mode) for mode in ("RGB", "P", "L", "1")),
        *(("PPM", mode) for mode in ("RGB", "L", "1")),
        *(("JPEG2000", mode) for mode in ("RGB", "L")),
        ("GIF", "P"),
    ],
)
def test_plain_photos_are_srgb(format, mode):
    image = Image.fromarray(RGB).convert(mode)
    data = saved(image, format)
    assert_same_light(light_of(data), from_srgb(np.asarray(image.convert("RGB")) / 255), 0.001)
    assert not read(data).hdr


@pytest.mark.parametrize("full", [100, 255, 1023, 65535])
@pytest.mark.parametrize("text", [False, True])
def test_a_ppm_is_scaled_by_its_own_white(full, text):
    samples = np.rint(SIGNAL * full).astype(">u2" if full > 255 else "u1")
    body = " ".join(map(str, samples.flat)).encode() + b"\n" if text else samples.tobytes()
    data = b"P%d\n# a note\n96 64\n%d\n" % (3 if text else 6, full) + body
    assert_same_light(light_of(data), from_srgb(samples / full), 0.04 if full < 255 else 0.002)


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("container", ["jp2", "j2k"])
def test_deep_jpeg_2000_keeps_its_bits(container, bits):
    data = imagecodecs.jpeg2k_encode(
        codes(SIGNAL, bits),
        codecformat=container,
        bitspersample=bits,
        reversible=True,
        colorspace=imagecodecs.JPEG2K.CLRSPC.SRGB,
    )
    assert_same_light(light_of(data), scene(), 0.002)


def test_a_gifs_transparent_colour_is_alpha():
    image = Image.fromarray(RGB).convert("P")
    index = image.getpixel((0, 0))
    alpha = read(saved(image, "GIF", transparency=index)).alpha
    np.testing.assert_array_equal(alpha == 0, np.asarray(image) == index)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_windows_screenshot_has_white_at_80_nits(dtype):
    stored = np.dstack([scene(4) * 203 / 80, np.ones((64, 96))]).astype(dtype)
    data = imagecodecs.jpegxr_encode(stored, hasalpha=True)
    assert_same_light(light_of(data), scene(4), 0.01)
    assert read(data).hdr
    with pytest.raises(ImageError, match="cut off"):
        read(data[:-8])


@pytest.mark.parametrize("bits", [8, 16])
def test_jpeg_xr_of_integers_is_a_photo(bits):
    data = imagecodecs.jpegxr_encode(codes(SIGNAL, bits))
    assert_same_light(light_of(data), scene())
    assert not read(data).hdr


def test_jpeg_xr_of_three_floats_is_hdr():
    assert_same_light(light_of(imagecodecs.jpegxr_encode(scene(4) * 203 / 80)), scene(4), 0.01)


def test_premultiplied_jpeg_xr_is_the_same_picture():
    stored = codes(np.dstack([SIGNAL / 2, np.full((64, 96), 0.5)]), 16)
    data = imagecodecs.jpegxr_encode(stored, hasalpha=True)
    assert_same_light(light_of(data.replace(b"\x8d\xc9\x16", b"\x8d\xc9\x17", 1)), scene())


def test_jpeg_xr_of_inks_is_refused():
    inks = np.ones((32, 32, 4), "u1")
    with pytest.raises(ImageError, match="Save it as RGB"):
        read(imagecodecs.jpegxr_encode(inks, photometric="cmyk", hasalpha=False))


def test_jpeg_2000_with_long_metadata_before_it_and_a_video_after():
    data = saved(RGB, "JPEG2000")
    start = data.index(b"jp2c") - 4
    data = data[:start] + box(b"xml ", bytes(70_000)) + data[start:] + box(b"ftyp", b"mp42" * 4)
    assert_same_light(light_of(data), from_srgb(RGB / 255), 0.001)


def test_a_png_needs_no_last_chunk():
    data = saved(RGB, "PNG")
    np.testing.assert_array_equal(light_of(data[:-12]), light_of(data))
