import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from imaging import colour, icc
from imaging.errors import ImageError
from imaging.reading import read
from tests.imaging import scenes
from tests.imaging.scenes import assert_same_light, codes, light_of, photo, saved, scene, srgb
from tests.imaging.test_hdr_formats import tiff, with_chunk

LIGHT = scene()
RGB = codes(srgb(LIGHT))
GREY = LIGHT[..., [1, 1, 1]]
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"]
LOSSY = 0.12

pillow_heif.register_heif_opener()


def profile(primaries, white=(0.3127, 0.329), **curve):
    points = [number for x, y in primaries for number in (x, y, 1)]
    return imagecodecs.cms_profile("rgb", whitepoint=(*white, 1), primaries=points, **curve)


ADOBE = [(0.64, 0.33), (0.21, 0.71), (0.15, 0.06)]
PROPHOTO = [(0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001)]
SRGB_TABLE = codes(scenes.from_srgb(np.linspace(0, 1, 1024)), 16)
SPACES = {
    "p3": (
        srgb(LIGHT @ scenes.TO_P3.T),
        profile(colour.DISPLAY_P3[:3], transferfunction=SRGB_TABLE),
    ),
    "adobe": ((LIGHT @ scenes.TO_ADOBE.T) ** (1 / 2.2), profile(ADOBE, gamma=2.2)),
    "prophoto": (
        (LIGHT @ scenes.TO_PROPHOTO.T) ** (1 / 1.8),
        profile(PROPHOTO, (0.3457, 0.3585), gamma=1.8),
    ),
    "linear": (LIGHT @ scenes.TO_BT2020.T, profile(colour.BT2020[:3], gamma=1.0)),
}


def table_profile(space, inputs, grid):
    """A version 2 profile that has nothing but a two-point lut8 table to Lab."""
    identity = (np.eye(3) * 65536).astype(">i4").tobytes()
    ramp = bytes(range(256))
    table = (
        b"mft1" + bytes([0, 0, 0, 0, inputs, 3, 2, 0]) + identity + ramp * inputs + grid + ramp * 3
    )
    head = (144 + len(table)).to_bytes(4) + b"\0\0\0\0\2\0\0\0scnr" + space + b"Lab " + bytes(12)
    tags = (1).to_bytes(4) + b"A2B0" + (144).to_bytes(4) + len(table).to_bytes(4)
    return (head + b"acsp").ljust(128, b"\0") + tags + table


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", FORMATS)
def test_photos_come_back_upright(format, orientation):
    data = (
        photo(format, orientation)
        if format != "TIFF"
        else tiff(scenes.STORED[orientation](RGB), extratags=[(274, "H", 1, orientation)])
    )
    assert_same_light(light_of(data), LIGHT, LOSSY)
    assert not read(data).hdr


@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_jpeg_xl_made_from_a_jpeg_keeps_its_profile_orientation_and_credit(orientation):
    signal, icc_profile = SPACES["prophoto"]
    exif = Image.Exif()
    exif.update({274: orientation, 0x8298: "Someone"})
    stored = codes(scenes.STORED[orientation](signal))
    jpeg = saved(stored, "JPEG", quality=98, exif=exif, icc_profile=icc_profile)
    data = imagecodecs.jpegxl_encode_jpeg(jpeg)
    assert_same_light(light_of(data), LIGHT, LOSSY)
    assert read(data).metadata.main[0x8298] == "Someone"


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_honours_its_profile(format):
    signal, icc_profile = SPACES["prophoto"]
    options = {} if format == "TIFF" else {"quality": 99}
    assert_same_light(
        light_of(saved(codes(signal), format, icc_profile=icc_profile, **options)), LIGHT, LOSSY
    )


@pytest.mark.parametrize("name", SPACES)
def test_common_profiles_give_the_same_light(name):
    signal, icc_profile = SPACES[name]
    assert_same_light(light_of(tiff(codes(signal, 16), iccprofile=icc_profile)), LIGHT, 0.005)


def test_colours_outside_srgb_are_negative_and_not_clipped():
    green = np.full((2, 2, 3), (0, 255, 0), "u1")
    light = light_of(saved(green, "PNG", icc_profile=SPACES["p3"][1]))
    np.testing.assert_allclose(light[0, 0], np.linalg.inv(scenes.TO_P3)[:, 1], atol=2e-3)


def test_a_cameras_adobe_rgb_needs_no_profile():
    exif = Image.Exif()
    exif[0x8769] = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}
    data = saved(codes(SPACES["adobe"][0]), "JPEG", quality=100, subsampling=0, exif=exif)
    assert_same_light(light_of(data), LIGHT, 0.08)
    assert read(data).interpretation.primaries == "other"


def test_a_profile_of_tables_is_applied():
    lightness_follows_blue = bytes([0, 128, 128, 255, 128, 128] * 4)
    data = saved(RGB, "PNG", icc_profile=table_profile(b"RGB ", 3, lightness_follows_blue))
    wanted = ((RGB[..., [2, 2, 2]] / 2.55 + 16) / 116) ** 3
    assert_same_light(light_of(data), wanted, 0.05)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_is_read_with_and_without_a_profile(format):
    options = {"quality": 98} if format == "JPEG" else {}
    inks = Image.fromarray(RGB).convert("CMYK")
    assert_same_light(light_of(saved(inks, format, **options)), LIGHT, LOSSY)
    only_cyan_darkens = table_profile(b"CMYK", 4, bytes([255, 128, 128] * 8 + [0, 128, 128] * 8))
    light = light_of(saved(inks, format, icc_profile=only_cyan_darkens, **options))
    assert_same_light(light, ((RGB[..., [0, 0, 0]] / 2.55 + 16) / 116) ** 3, LOSSY)


def test_a_broken_profile_or_exif_spoils_nothing():
    data = saved(RGB, "JPEG", quality=95, icc_profile=b"junk" * 99, exif=b"Exif\0\0MM\0*\xff\xff")
    assert_same_light(light_of(data), LIGHT, LOSSY)


def test_pngs_gamma_chunk_counts():
    linear = with_chunk(imagecodecs.png_encode(codes(LIGHT, 16)), b"gAMA", (10**5).to_bytes(4))
    assert_same_light(light_of(linear), LIGHT, 0.002)


@pytest.mark.parametrize("format", FORMATS)
def test_grey_is_read(format):
    options = {} if format == "TIFF" else {"quality": 95}
    assert_same_light(light_of(saved(RGB[..., 1], format, **options)), GREY, LOSSY)


def test_grey_avif_in_limited_range_is_stretched():
    data = saved(RGB[..., 1], "AVIF", quality=95, subsampling="4:0:0", range="limited")
    assert_same_light(light_of(data), GREY, LOSSY)


def test_deep_grey_heic_is_scaled():
    image = Image.fromarray(codes(srgb(GREY[..., 0]), 16))
    assert_same_light(light_of(saved(image, "HEIF", quality=95)), GREY, LOSSY)


def test_grey_follows_its_profile_and_its_polarity():
    gamma = imagecodecs.cms_profile("gray", gamma=1.8)
    stored = codes(GREY[..., 0] ** (1 / 1.8), 16)
    assert_same_light(light_of(tiff(~stored, photometric="miniswhite", iccprofile=gamma)), GREY)


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("mode", ["1", "P", "LA"])
def test_palettes_bilevel_and_grey_alpha_match_pillow(format, mode):
    image = Image.fromarray(RGB).convert(mode)
    wanted = scenes.from_srgb(np.asarray(image.convert("RGB")) / 255)
    np.testing.assert_allclose(light_of(saved(image, format)), wanted, atol=4e-3)


def test_a_palettes_transparency_is_alpha():
    image = Image.fromarray(RGB).quantize(8)
    alpha = read(saved(image, "PNG", transparency=3)).alpha
    np.testing.assert_array_equal(alpha == 0, np.asarray(image) == 3)


@pytest.mark.parametrize("encode", [imagecodecs.png_encode, tiff])
def test_sixteen_bits_are_kept_and_do_not_mean_hdr(encode):
    data = encode(codes(srgb(LIGHT), 16))
    np.testing.assert_allclose(light_of(data), LIGHT, rtol=2e-4)
    assert not read(data).hdr


def test_twelve_bit_jpeg_is_scaled():
    data = imagecodecs.jpeg_encode(codes(srgb(LIGHT), 12), 99, bitspersample=12)
    assert_same_light(light_of(data), LIGHT, 0.05)


@pytest.mark.parametrize("bits", [12, 16])
def test_deep_jpeg_xl_is_scaled(bits):
    data = imagecodecs.jpegxl_encode(codes(srgb(LIGHT), bits), bitspersample=bits, effort=1)
    assert_same_light(light_of(data), LIGHT, 0.01)
    assert not read(data).hdr


@pytest.mark.parametrize("format", FORMATS[1:])
def test_alpha_is_kept_apart_from_colour(format):
    alpha = codes(0.2 + 0.8 * scenes.ramp_alpha())
    options = {} if format == "TIFF" else {"quality": 95}
    decoded = read(saved(np.dstack([RGB, alpha]), format, **options))
    np.testing.assert_allclose(decoded.alpha.astype(int), alpha, atol=3)
    assert_same_light(decoded.light.array(), LIGHT, LOSSY)


def test_a_tiffs_associated_alpha_is_divided_out():
    alpha = 0.2 + 0.8 * scenes.ramp_alpha()[..., None]
    data = tiff(codes(np.dstack([srgb(LIGHT) * alpha, alpha]), 16), extrasamples=["assocalpha"])
    assert_same_light(light_of(data), LIGHT, 0.005)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data + b"\0\0\0\x18ftypmp42 a motion photo's video \xff\xd9",
        lambda data: data[:-2],
        lambda data: data[:20] + b"\0\0\xff\xff" + data[20:],
    ],
    ids=["trailer", "no end marker", "padding"],
)
def test_untidy_jpegs_give_the_same_light(change):
    np.testing.assert_array_equal(light_of(change(photo())), light_of(photo()))


def test_a_jpeg_with_a_second_picture_has_no_gain_map():
    data = saved(RGB, "MPO", save_all=True, append_images=[Image.fromarray(RGB[::2, ::2])])
    assert not read(data).has_gain_map


def test_a_heic_of_odd_size_is_cropped_to_it():
    light = scene(width=75, height=41)
    assert_same_light(light_of(saved(codes(srgb(light)), "HEIF", quality=95)), light, LOSSY)


@pytest.mark.parametrize("primaries", [colour.BT709, colour.DISPLAY_P3])
def test_our_profiles_mean_the_same_to_littlecms(primaries):
    stored = codes(srgb(LIGHT @ scenes.TO_P3.T if primaries == colour.DISPLAY_P3 else LIGHT))
    found = imagecodecs.cms_transform(
        stored,
        icc.build(primaries, "srgb"),
        imagecodecs.cms_profile("srgb"),
        colorspace="rgb",
        outcolorspace="rgb",
    )
    np.testing.assert_allclose(found.astype(int), RGB, atol=1)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("name", [b"", b"MotionPhoto_Data"])
def test_a_video_may_follow_a_jpeg_that_has_no_end_marker(name, progressive):
    whole = photo(progressive=progressive)
    video = name + b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(50_000)
    np.testing.assert_array_equal(light_of(whole[:-2] + video), light_of(whole))
    with pytest.raises(ImageError, match="damaged"):
        read(whole[:-200] + video)


@pytest.mark.parametrize("gamma", [1.8, 2.2, 2.6, 3])
def test_a_table_of_a_plain_gamma_is_not_taken_for_hdr(gamma):
    assert icc._recognised(lambda x: x**gamma)(np.array(0.5)) == 0.5**gamma
