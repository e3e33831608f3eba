import ctypes
import struct
import zlib
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image

from imaging.errors import ImageError
from imaging.formats import jxl_library
from imaging.raster import Raster
from imaging.reading import read
from imaging.samples import to_float
from imaging.writing import write_hdr, write_sdr
from tests.imaging import scenes
from tests.imaging.scenes import assert_same_light, codes, light_of, picture, scene, srgb

SDR, HDR = scene(), scene(40)
SDR_FORMATS = ["jpeg", "png", "png16", "tiff", "webp", "avif", "ultrahdr"]
HDR_FORMATS = ["exr", "hdr", "tiff", "avif", "jxl", "png"]
WRITERS = [(write_sdr, name) for name in SDR_FORMATS] + [(write_hdr, name) for name in HDR_FORMATS]
WITHOUT_ALPHA = ("jpeg", "ultrahdr", "hdr")


def written(write, light, format, **fields):
    return write(Raster.of(light), format, picture(light, **fields), quality=97)


def by_opencv(data):
    return cv2.imdecode(np.frombuffer(data, "u1"), cv2.IMREAD_UNCHANGED)[..., ::-1]


def by_openexr(data):
    (channel,) = OpenEXR.File(BytesIO(data)).channels().values()
    return channel.pixels


@pytest.mark.parametrize("format", SDR_FORMATS)
def test_other_libraries_read_sdr_as_srgb(format):
    result = written(write_sdr, SDR, format)
    found = (
        np.asarray(Image.open(BytesIO(result.data))) if format == "avif" else by_opencv(result.data)
    )
    assert found.itemsize == (2 if format in ("png16", "tiff") else 1)
    error = np.abs(found / np.iinfo(found.dtype).max - srgb(SDR))
    exact = {"png": 0.55 / 255, "png16": 3 / 65535, "tiff": 3 / 65535}
    assert error.max() < exact[format] if format in exact else error.mean() < 1.2 / 255
    assert (result.encoding.primaries, result.encoding.transfer) == ("bt709", "srgb")
    assert result.media_type == Image.open(BytesIO(result.data)).get_format_mimetype()


def test_other_readers_agree_on_the_linear_formats():
    assert_same_light(by_openexr(written(write_hdr, HDR, "exr").data).astype("f4"), HDR, 0.002)
    assert_same_light(by_opencv(written(write_hdr, HDR, "hdr").data), HDR)
    tiff = written(write_hdr, HDR, "tiff").data
    np.testing.assert_array_equal(by_opencv(tiff), HDR)
    np.testing.assert_array_equal(tifffile.imread(BytesIO(tiff)), HDR)


def test_pq_formats_hold_bt2020_pq_and_say_so():
    wanted = scenes.pq(HDR @ scenes.TO_BT2020.T)
    png, avif, jxl = (written(write_hdr, HDR, format).data for format in ("png", "avif", "jxl"))
    assert b"cICP\x09\x10\0\1" in png
    np.testing.assert_allclose(by_opencv(png) / 65535, wanted, atol=2e-4)
    assert b"nclx\0\x09\0\x10\0\x09" in avif
    assert np.abs(np.asarray(Image.open(BytesIO(avif))) / 255 - wanted).mean() < 3e-3
    assert b"cicp\0\0\0\0\x09\x10\0\1" in jxl_library.profile(jxl)
    assert np.abs(imagecodecs.jpegxl_decode(jxl) / 65535 - wanted).mean() < 2e-3


@pytest.mark.parametrize(("write", "format"), WRITERS)
def test_colour_outside_srgb_survives(write, format):
    vivid = SDR[..., 1:2] * (np.linalg.inv(scenes.TO_P3) @ [0.03, 1, 0.03])
    found = light_of(written(write, vivid, format).data)
    assert np.abs(found - (vivid.clip(0) if format == "hdr" else vivid)).mean() < 0.004


@pytest.mark.parametrize(("write", "format"), WRITERS)
@pytest.mark.parametrize("size", [(1, 1), (7, 3), (701, 403)])
def test_tiny_odd_and_many_strip_sizes_come_back(write, format, size):
    light = scene(1, *size)
    assert np.abs(light_of(written(write, light, format).data) - light).mean() < 0.015


@pytest.mark.parametrize(
    ("write", "format"), [each for each in WRITERS if each[1] not in WITHOUT_ALPHA]
)
@pytest.mark.parametrize("premultiplied", [False, True])
def test_alpha_follows_a_shrunk_raster_in_the_formats_own_convention(write, format, premultiplied):
    alpha = 0.2 + 0.8 * scenes.ramp_alpha()
    covered = SDR * alpha[..., None]
    source = picture(
        covered if premultiplied else SDR, alpha=codes(alpha, 16), premultiplied=premultiplied
    )
    found = read(write(source.light.fitted(48), format, source, quality=97).data)
    full = np.iinfo(found.alpha.dtype).max if found.alpha.dtype.kind == "u" else 1
    np.testing.assert_allclose(found.alpha / full, cv2.resize(alpha, (48, 32)), atol=0.02)
    wanted = Raster.of(covered if found.premultiplied else SDR).fitted(48).array()
    assert_same_light(found.light.array(), wanted, 0.15)


@pytest.mark.parametrize(
    ("write", "format"), [each for each in WRITERS if each[1] in WITHOUT_ALPHA]
)
def test_a_format_without_alpha_does_not_reveal_hidden_pixels(write, format):
    alpha = codes(scenes.ramp_alpha() > 0.5)
    found = light_of(written(write, SDR, format, alpha=alpha).data)
    assert found[:, :32].max() < 0.002
    assert_same_light(found[:, 64:], SDR[:, 64:], 0.1)


@pytest.mark.parametrize("quality", [80, 95])
def test_a_jpeg_joined_from_strips_equals_one_compressed_whole(quality):
    light = scenes.from_srgb(np.random.default_rng(0).integers(0, 256, (203, 77, 3)) / 255)
    raster = Raster.of(light)
    raster.strip_height = 10
    joined = write_sdr(raster, "jpeg", picture(light), quality=quality).data
    whole = scenes.saved(
        codes(srgb(light)), "JPEG", quality=quality, subsampling=0 if quality == 95 else 2
    )
    np.testing.assert_array_equal(by_opencv(joined), by_opencv(whole))


@pytest.mark.parametrize("width", [5, 8, 300, 33_000])
def test_radiance_holds_noise_that_run_lengths_cannot_shrink(width):
    rng = np.random.default_rng(0)
    noise = (rng.uniform(0.5, 1, (3, width, 3)) * 2 ** rng.uniform(-9, 9, (3, width, 1))).astype(
        "f4"
    )
    assert_same_light(light_of(written(write_hdr, noise, "hdr").data), noise)


def test_light_beyond_half_floats_is_clipped_and_not_infinite():
    data = written(write_hdr, np.full((16, 64, 3), 1e6, "f4"), "exr").data
    assert (by_openexr(data) == 65504).all()


def test_a_picture_too_large_for_its_format_is_refused_with_the_remedy():
    with pytest.raises(ImageError, match=r"16,383 pixels.*max_size"):
        written(write_sdr, np.zeros((1, 20_000, 3), "f4"), "webp")


@pytest.mark.parametrize(("write", "format"), WRITERS)
def test_the_same_picture_gives_the_same_bytes(write, format):
    assert written(write, SDR, format).data == written(write, SDR, format).data


@pytest.mark.parametrize("format", ["png", "png16"])
@pytest.mark.parametrize("alpha", [None, codes(scenes.ramp_alpha())])
@pytest.mark.parametrize("strip_height", [1, 7])
def test_a_pngs_strips_make_one_stream_with_a_true_checksum(format, alpha, strip_height):
    raster, source = Raster.of(SDR), picture(SDR, alpha=alpha)
    whole = write_sdr(raster, format, source).data
    raster.strip_height = strip_height
    data = write_sdr(raster, format, source).data
    np.testing.assert_array_equal(by_opencv(data), by_opencv(whole))

    position, stream = 8, b""
    while position < len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        stream += data[position + 8 : position + 8 + size] * (kind == b"IDAT")
        position += size + 12
    assert data.count(b"IDAT") > len(SDR) // strip_height
    assert len(zlib.decompress(stream)) == len(SDR) + by_opencv(data).nbytes


@pytest.mark.parametrize("size", [(1, 1), (16, 40), (17, 3), (101, 57)])
@pytest.mark.parametrize("kind", ["smooth", "incompressible"])
def test_an_exr_holds_every_half_exactly_whatever_its_blocks(size, kind):
    bits = np.random.default_rng(0).integers(0x7C00, size=(*size, 3), dtype="u2")
    if kind == "smooth":
        bits = np.sort(bits, None).reshape(bits.shape)
    else:
        bits[:, ::2] |= 0x8000
    light = bits.view("f2").astype("f4")
    raster = Raster.of(light)
    raster.strip_height = 37
    np.testing.assert_array_equal(by_openexr(write_hdr(raster, "exr", picture(light)).data), light)


def test_pq_formats_state_their_real_peak():
    brightest = 203 * (HDR @ scenes.TO_BT2020.T).max(axis=2)
    wanted = pytest.approx([brightest.max(), brightest.mean()], rel=0.01)
    png, avif, jxl = (written(write_hdr, HDR, format).data for format in ("png", "avif", "jxl"))
    assert png.index(b"cLLI") < png.index(b"IDAT")
    assert np.frombuffer(png, ">u4", 2, png.index(b"cLLI") + 4) / 10_000 == wanted
    assert np.frombuffer(avif, ">u2", 2, avif.index(b"clli") + 4) == wanted
    # The intensity target is the sixth field of libjxl's JxlBasicInfo.
    with jxl_library._decoder(jxl, 0x40) as (library, decoder):
        library.JxlDecoderProcessInput(decoder)
        library.JxlDecoderGetBasicInfo(decoder, info := (ctypes.c_float * 64)())
    assert info[5] == pytest.approx(brightest.max(), rel=0.01)


@pytest.mark.parametrize("format", ["png", "png16", "webp", "tiff", "avif"])
def test_a_flame_that_covers_nothing_shows_over_black(format):
    light, alpha = scene(0.9), np.zeros((64, 96), "f4")
    light[:16], alpha[48:] = 0, 1
    result = read(written(write_sdr, light, format, alpha=alpha, premultiplied=True).data)
    cover = to_float(result.alpha)[..., None]
    assert cover[:12].max() < 0.02
    found, wanted = result.light.array(), scenes.srgb(light)
    for over_black in (scenes.srgb(found * cover), scenes.srgb(found) * cover):
        assert 255 * np.abs(over_black - wanted)[16:48].mean() < 8
