import imagecodecs
import numpy as np
import pytest
from PIL import Image

from imaging.errors import ImageError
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
