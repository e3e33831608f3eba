import struct
import zlib
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile

from imaging import colour, icc, transfer
from imaging.reading import probe, read
from tests.imaging import scenes
from tests.imaging.scenes import HEIGHT, STORED, WIDTH, assert_same_light, codes, light_of, scene

LIGHT = scene(4)
SIGNALS = {16: scenes.pq(LIGHT @ scenes.TO_BT2020.T), 18: scenes.hlg(LIGHT @ scenes.TO_BT2020.T)}


def radiance(light, lines=b"", resolution=b"-Y 64 +X 96", rle=True):
    body = imagecodecs.rgbe_encode(np.ascontiguousarray(light, "f4"), header=False, rle=rle)
    return b"#?RADIANCE\n" + lines + b"\n" + resolution + b"\n" + body


def tiff(samples, **options):
    tifffile.imwrite(file := BytesIO(), samples, **{"photometric": "rgb"} | options)
    return file.getvalue()


def with_chunk(png, kind, payload):
    chunk = (
        struct.pack(">I", len(payload)) + kind + payload + zlib.crc32(kind + payload).to_bytes(4)
    )
    return png[:33] + chunk + png[33:]


def dng(orientation=1):
    mosaic = np.empty((HEIGHT, WIDTH), "f4")
    for (y, x), channel in {(0, 0): 0, (0, 1): 1, (1, 0): 1, (1, 1): 2}.items():
        mosaic[y::2, x::2] = scene(0.8)[y::2, x::2, channel]
    matrix = [n for value in np.linalg.inv(scenes.TO_XYZ).flat for n in (round(value * 1e4), 10**4)]
    camera = [
        (274, "H", 1, orientation),
        (271, "s", 0, "Maker"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, matrix),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(file := BytesIO()) as writer:
        writer.write(np.zeros((8, 12, 3), "u1"), subfiletype=1, subifds=1, extratags=camera)
        writer.write(codes(mosaic, 16), photometric="cfa", subfiletype=0, extratags=sensor)
    return file.getvalue()


@pytest.mark.parametrize(
    ("stored", "lines"),
    [
        (LIGHT, b"FORMAT=32-bit_rle_rgbe\n"),
        (LIGHT, b"EXPOSURE=0\nPRIMARIES=0 0 0 0 0 0 0 0\n"),
        (LIGHT * 8, b"EXPOSURE=2\r\nEXPOSURE= 4e0\n\tEXPOSURE=100\n"),
        (LIGHT * [1, 2, 0.5], b"COLORCORR=1 2 0.5\n"),
        (LIGHT @ scenes.TO_XYZ.T, b"FORMAT=32-bit_rle_xyze\n"),
        (LIGHT @ scenes.TO_P3.T, b"PRIMARIES=.68 .32 .265 .69 .15 .06 .3127 .329\n"),
    ],
)
def test_radiance_headers_are_honoured(stored, lines):
    assert_same_light(light_of(radiance(stored, lines)), LIGHT, 0.05)


@pytest.mark.parametrize("rle", [True, False])
@pytest.mark.parametrize("axes", ["-Y+X", "-Y-X", "+Y-X", "+Y+X", "+X-Y", "-X-Y", "-X+Y", "+X+Y"])
def test_radiance_axes_run_any_way(axes, rle):
    # Y grows upwards and X to the right; the first axis is the slow one.
    stored = LIGHT[:: 1 if "-Y" in axes else -1, :: 1 if "+X" in axes else -1]
    stored = stored if axes[1] == "Y" else stored.swapaxes(0, 1)
    resolution = f"{axes[:2]} {stored.shape[0]} {axes[2:]} {stored.shape[1]}".encode()
    assert_same_light(light_of(radiance(stored, b"", resolution, rle)), LIGHT)


@pytest.mark.parametrize(("scale", "order"), [(b"-1.0", "<f4"), (b"1", ">f4")])
@pytest.mark.parametrize(("magic", "channels"), [(b"PF", [0, 1, 2]), (b"Pf", [1])])
def test_pfm_is_read_in_both_byte_orders(scale, order, magic, channels):
    data = magic + b"\n96 64\n" + scale + b"\n" + LIGHT[::-1, :, channels].astype(order).tobytes()
    np.testing.assert_array_equal(
        light_of(data), np.broadcast_to(LIGHT[..., channels], LIGHT.shape)
    )


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize(
    "options",
    [
        {"byteorder": ">"},
        {"tile": (32, 32), "compression": "lzw", "bigtiff": True},
        {"planarconfig": "separate", "compression": "zlib", "predictor": True},
    ],
)
def test_float_tiff_is_linear_in_any_layout(dtype, options):
    stored = np.moveaxis(LIGHT, -1, 0) if "planarconfig" in options else LIGHT
    assert_same_light(light_of(tiff(stored.astype(dtype), **options)), LIGHT, 0.002)


@pytest.mark.parametrize("curve", ["linear", "srgb"])
def test_float_tiff_follows_its_profile_past_white(curve):
    stored = LIGHT @ scenes.TO_P3.T
    stored = stored if curve == "linear" else 1.055 * stored ** (1 / 2.4) - 0.055
    data = tiff(stored.astype("f4"), iccprofile=icc.build(colour.DISPLAY_P3, curve))
    assert_same_light(light_of(data), LIGHT, 0.005)


def test_logluv_tiff_is_hdr():
    option = [cv2.IMWRITE_TIFF_COMPRESSION, int(tifffile.COMPRESSION.SGILOG)]
    data = cv2.imencode(".tiff", LIGHT[..., ::-1], option)[1].tobytes()
    assert_same_light(light_of(data), LIGHT, 0.08)


@pytest.mark.parametrize("curve", SIGNALS)
@pytest.mark.parametrize("full_range", [1, 0])
def test_pq_and_hlg_png(curve, full_range):
    signal = SIGNALS[curve] if full_range else (16 + 219 * SIGNALS[curve]) * 256 / 65535
    png = imagecodecs.png_encode(codes(signal, 16))
    data = with_chunk(png, b"cICP", bytes([9, curve, 0, full_range]))
    assert_same_light(light_of(data), LIGHT, 0.005)
    assert read(data).hdr


@pytest.mark.parametrize("curve", SIGNALS)
@pytest.mark.parametrize("bits", [10, 12])
def test_pq_and_hlg_avif(curve, bits):
    tags = {"primaries": 9, "transfer": curve, "matrix": 9}
    samples = codes(SIGNALS[curve], bits)
    data = imagecodecs.avif_encode(samples, 98, speed=10, bitspersample=bits, **tags)
    assert_same_light(light_of(data), LIGHT, 0.06)


@pytest.mark.parametrize("curve", SIGNALS)
def test_pq_and_hlg_heic(curve):
    image = pillow_heif.from_bytes("RGB;16", (WIDTH, HEIGHT), codes(SIGNALS[curve], 16).tobytes())
    tags = {"color_primaries": 9, "transfer_characteristics": curve, "matrix_coefficients": 9}
    image.save(file := BytesIO(), quality=95, chroma=444, full_range_flag=1, **tags)
    assert_same_light(light_of(file.getvalue()), LIGHT, 0.06)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_float_jpeg_xl_is_linear(dtype):
    data = imagecodecs.jpegxl_encode(LIGHT.astype(dtype), lossless=True, effort=1)
    assert_same_light(light_of(data), LIGHT, 0.002)
    assert read(data).hdr


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_dng_is_developed_and_not_mistaken_for_its_thumbnail(orientation):
    light = STORED[orientation](light_of(dng(orientation)))
    assert_same_light(light[4:-4, 4:-4], scene(0.8)[4:-4, 4:-4], 0.05)
    assert read(dng()).hdr
    assert read(dng()).metadata.main[271] == "Maker"


def test_a_raw_file_on_disk_is_probed(tmp_path):
    (tmp_path / "upload").write_bytes(dng(6))
    with (tmp_path / "upload").open("rb") as file:
        assert probe(file) == probe(BytesIO(dng(6)))
        assert file.read() == dng(6)


@pytest.mark.parametrize("flat", [{0}, {5, 6, 30}, {63}])
def test_each_radiance_scanline_tells_its_own_coding(flat):
    light = LIGHT * np.random.default_rng(0).uniform(0.9, 1, LIGHT.shape).astype("f4")
    light[20:40, 10:80] = 1
    lines = [
        imagecodecs.rgbe_encode(light[y : y + 1], header=False, rle=y not in flat, out=999)
        for y in range(HEIGHT)
    ]
    assert_same_light(light_of(b"#?RADIANCE\n\n-Y 64 +X 96\n" + b"".join(lines)), light)


def test_radiances_oldest_run_lengths():
    line = bytes([128, 64, 32, 129, 1, 1, 1, 43, 1, 1, 1, 1])
    light = light_of(b"#?RADIANCE\n\n-Y 2 +X 300\n" + 2 * line)
    assert_same_light(light, np.broadcast_to([1, 0.5, 0.25], (2, 300, 3)))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG"])
@pytest.mark.parametrize(("curve", "white"), [(16, 10_000), (16, 203), (18, 1)])
def test_pq_and_hlg_are_known_by_a_profiles_tables_whatever_its_name(curve, white, format):
    signal = np.linspace(0, 1, 4096)
    light = transfer.pq_decode(signal) * 203 if curve == 16 else transfer.hlg_decode(signal)
    table = (
        b"curv"
        + struct.pack(">4xI", 4096)
        + codes((light / white).clip(0, 1), 16).byteswap().tobytes()
    )
    profile = bytearray(icc.build(colour.BT2020, "srgb"))
    for name in (b"rTRC", b"gTRC", b"bTRC"):
        struct.pack_into(">II", profile, profile.index(name) + 4, len(profile), len(table))
    data = scenes.saved(
        codes(SIGNALS[curve]),
        format,
        icc_profile=bytes(profile) + table,
        **({} if format == "TIFF" else {"quality": 100, "lossless": True, "subsampling": 0}),
    )
    assert_same_light(light_of(data), LIGHT, 0.15)
    assert read(data).hdr
