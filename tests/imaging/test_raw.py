import struct
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
import tifffile

from imaging.formats import raw
from imaging.formats.boxes import box
from imaging.metadata import Metadata
from imaging.reading import read
from tests.imaging import scenes
from tests.imaging.scenes import HEIGHT, STORED, WIDTH, assert_same_light, light_of, scene
from tests.imaging.test_tiff import predicted_float24

LIGHT = scene(0.8)
BLACK, WHITE = 512, 16383
NEUTRAL = np.array([0.5, 1, 0.65])
# A camera whose colours are less saturated than BT.709's.
TO_CAMERA = NEUTRAL[:, None] * scenes.TO_BT2020
COLOURS = np.tile([[0, 1], [1, 2]], (HEIGHT // 2, WIDTH // 2))
Y, X = np.mgrid[:HEIGHT, :WIDTH] + 0.5


def rationals(values):
    return [n for value in np.ravel(values) for n in (round(value * 1e4), 10**4)]


def mosaic(light=LIGHT):
    return np.take_along_axis(light @ TO_CAMERA.T, COLOURS[..., None], 2)[..., 0]


def counts(values, ceiling=WHITE):
    return np.minimum(np.rint(BLACK + values * (WHITE - BLACK)), ceiling).astype("u2")


def dng(samples, *tags, black=BLACK, white=WHITE, linear=False, **options):
    tags = [
        *tags,
        (271, "s", 0, "Maker"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50714, "H", 1, black),
        (50717, "I", 1, white),
        (50721, "2i", 9, rationals(TO_CAMERA @ np.linalg.inv(scenes.TO_XYZ))),
        (50728, "2I", 3, rationals(NEUTRAL)),
        *([] if linear else [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]),
    ]
    photometric = "linear_raw" if linear else "cfa"
    options |= {"planarconfig": "contig"} if linear else {}
    tifffile.imwrite(file := BytesIO(), samples, photometric=photometric, extratags=tags, **options)
    return file.getvalue()


def retagged(data, **values):
    with tifffile.TiffFile(file := BytesIO(data)) as tiff:
        for name, value in values.items():
            tiff.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def opcodes(stage, *listed):
    payload = len(listed).to_bytes(4) + b"".join(
        struct.pack(">4I", kind, 0x01030000, 0, len(fields)) + fields for kind, fields in listed
    )
    return {1: 51008, 2: 51009, 3: 51022}[stage], 7, len(payload), payload


def gain_map(gains, top=0, left=0, pitch=1, planes=1):
    """Two rows and two columns of gains, at the image's corners."""
    area = struct.pack(">8I", top, left, HEIGHT, WIDTH, 0, planes, pitch, pitch)
    return 9, area + struct.pack(">2I4dI", 2, 2, 1, 1, 0, 0, planes) + np.array(
        gains, ">f4"
    ).tobytes()


def assert_developed(data, wanted=LIGHT, stops=0.06):
    """White is where the least sensitive channel clips, so the scene is at half its level."""
    assert_same_light(2 * light_of(data)[4:-4, 4:-4], wanted[4:-4, 4:-4], stops)


def test_a_plain_dng_is_the_scene():
    assert_developed(dng(counts(mosaic())))


@pytest.mark.parametrize(("dtype", "white"), [("f2", 16383), ("f4", 1), ("f4", 65535)])
def test_floats_keep_their_deepest_shadows(dtype, white):
    light = LIGHT * 2 ** (-16 * X / WIDTH)[..., None]
    data = dng(
        (mosaic(light) * white).astype(dtype),
        black=0,
        white=white,
        compression="zlib",
        tile=(32, 32),
    )
    assert_same_light(2e4 * light_of(data)[4:-4, 4:-4], 1e4 * light[4:-4, 4:-4], 0.08)


def test_floats_of_three_bytes_with_the_mosaics_predictor():
    tile = predicted_float24(mosaic().astype("f4")[..., None], stride=2)
    layout = {"shape": (HEIGHT, WIDTH), "dtype": "f4", "tile": (HEIGHT, WIDTH)}
    data = dng(iter([tile]), black=0, white=1, compression="zlib", predictor=True, **layout)
    assert_developed(retagged(data, BitsPerSample=24, Predictor=34894))


def test_lens_shading_for_each_site_is_undone():
    sites = [(0, 0, 2.0), (0, 1, 1.5), (1, 0, 1.5), (1, 1, 3.0)]
    shaded = mosaic()
    for y, x, gain in sites:
        shaded[y::2, x::2] /= (1 + (gain - 1) * X / WIDTH)[y::2, x::2]
    maps = [gain_map([1, gain, 1, gain], y, x, 2) for y, x, gain in sites]
    assert_developed(dng(counts(shaded), opcodes(2, *maps)))
    # As phones save it: lossless JPEG, with two sites side by side in each of its pixels.
    pairs = counts(shaded).reshape(HEIGHT, -1, 2)
    tile = imagecodecs.jpeg_encode(pairs, lossless=True, bitspersample=16)
    layout = {"shape": (HEIGHT, WIDTH), "dtype": "u2", "tile": (HEIGHT, WIDTH)}
    assert_developed(
        retagged(dng(iter([tile]), opcodes(2, *maps), compression="zlib", **layout), Compression=7)
    )


def test_a_gain_map_acts_on_stored_values_in_the_first_list():
    stored = np.rint(counts(mosaic()) / (1 + Y / HEIGHT)).astype("u2")
    assert_developed(dng(stored, opcodes(1, gain_map([1, 1, 2, 2]))))


@pytest.mark.parametrize("linear", [False, True])
def test_a_gain_map_acts_on_colours_in_the_third_list(linear, monkeypatch):
    monkeypatch.setattr("imaging.formats.dng.STRIP_PIXELS", 7 * WIDTH)
    gains = np.array([3, 1.5, 2])
    shaded = LIGHT @ TO_CAMERA.T / (1 + (gains - 1) * (Y / HEIGHT)[..., None])
    stored = shaded if linear else np.take_along_axis(shaded, COLOURS[..., None], 2)[..., 0]
    listed = opcodes(3, gain_map([[1] * 3] * 2 + [gains] * 2, planes=3))
    assert_developed(dng(counts(stored), listed, linear=linear))


def test_a_radial_vignette_is_undone():
    squares = ((X - 48) ** 2 + (Y - 32) ** 2) / (48**2 + 32**2)
    listed = opcodes(3, (3, struct.pack(">7d", 1.5, 0, 0, 0, 0, 0.5, 0.5)))
    assert_developed(dng(counts(mosaic() / (1 + 1.5 * squares)), listed))


def test_jpeg_xl_with_its_polynomial():
    square = 8, struct.pack(">9I3d", 0, 0, HEIGHT, WIDTH, 0, 3, 1, 1, 2, 0, 0, 1)
    roots = scenes.codes(np.sqrt(LIGHT @ TO_CAMERA.T), 16)
    data = dng(
        roots,
        opcodes(2, square),
        black=0,
        white=65535,
        linear=True,
        compression=52546,
        tile=(32, 32),
    )
    assert_developed(data)


def test_jpeg_xl_with_a_picture_for_each_site():
    sites = np.block([[counts(mosaic())[y::2, x::2] for x in (0, 1)] for y in (0, 1)])
    assert_developed(dng(sites, (50975, "H", 1, 2), (52547, "H", 1, 2), compression=52546))


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("listed", [[], [opcodes(3, gain_map([1] * 4))]], ids=["libraw", "own"])
def test_the_default_crop_lies_in_the_active_area(listed, orientation):
    data = dng(
        np.pad(counts(mosaic()), ((4, 2), (8, 6))),
        (274, "H", 1, orientation),
        (50829, "I", 4, (4, 8, 4 + HEIGHT, 8 + WIDTH)),
        (50719, "2I", 2, (11, 1, 6, 1)),
        (50720, "H", 2, (72, 48)),
        *listed,
    )
    assert_same_light(2 * STORED[orientation](light_of(data)), LIGHT[6:54, 11:83], 0.05)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("ceiling", [WHITE, 14500, 11000])
@pytest.mark.parametrize(
    "listed", [[], [opcodes(2, gain_map([1.2] * 4, 0, 0, 2))]], ids=["libraw", "own"]
)
def test_clipped_highlights_are_neutral_and_leave_the_scale_alone(listed, ceiling, as_frame):
    light = LIGHT / 2
    light[8:32, 8:40] = 50
    stored = counts(mosaic(light), ceiling)
    stored[50, 50] = WHITE
    found = read(dng(stored, *listed), as_frame=as_frame).light.array()
    assert found[16:24, 16:32].min() > 0.995 * found[16:24, 16:32].max()
    unclipped = read(dng(counts(mosaic(LIGHT / 2)), *listed), as_frame=as_frame).light.array()
    assert_same_light(found[40:, 60:], unclipped[40:, 60:], 0.01)


@pytest.mark.parametrize("listed", [[], [opcodes(2, gain_map([1] * 4))]], ids=["libraw", "own"])
def test_a_small_copy_needs_no_demosaicing(listed):
    light = read(dng(counts(mosaic()), *listed), enough=48).light
    assert (light.size, light.draft.size) == ((96, 64), (48, 32))
    assert_same_light(2 * light.fitted(48).array(), scene(0.8, 48, 32), 0.1)


def test_a_linearisation_table_and_a_black_level_for_each_row():
    deltas = np.arange(HEIGHT) % 3 * 200
    table = np.rint(np.linspace(0, 1, 1024) ** 2 * WHITE).astype(int)
    stored = np.rint(np.sqrt((counts(mosaic() * 0.9) + deltas[:, None]) / WHITE) * 1023).astype(
        "u2"
    )
    tags = (50712, "H", 1024, table.tolist()), (50716, "2i", HEIGHT, rationals(deltas))
    assert_developed(dng(stored, *tags, compression=52546), LIGHT * 0.9, 0.08)


def test_canons_boxes_give_the_camera_and_the_exposure():
    boxes = {b"CMT1": {271: "Canon"}, b"CMT2": {0x8827: 800}}
    data = b"".join(box(kind, Metadata(tags).exif()) for kind, tags in boxes.items())
    found = raw._metadata(data)
    assert (found.main[271], found.capture[0x8827]) == ("Canon", 800)


UNIT_MAP = opcodes(2, gain_map([1] * 4))


@pytest.mark.parametrize("illuminants", [(21, 17), (17, 21), (23, 21), (23, 17)])
def test_the_daylight_matrix_is_used_whichever_comes_first(illuminants):
    other = rationals(np.diag([1.3, 1, 0.5]) @ TO_CAMERA)
    tags = [(50778 + n, "H", 1, each) for n, each in enumerate(illuminants)]
    tags.append((50722, "2i", 9, other))
    stored = counts(mosaic())
    assert_same_light(light_of(dng(stored, *tags, UNIT_MAP)), light_of(dng(stored, *tags)), 0.01)


def test_a_black_level_for_each_of_thousands_of_rows():
    deltas = np.arange(32 * HEIGHT) // 2
    stored = np.tile(counts(mosaic() * 0.9), (32, 1)) + deltas[:, None].astype("u2")
    found = light_of(dng(stored, (50716, "2i", len(deltas), rationals(deltas)), UNIT_MAP))
    assert_same_light(found[-HEIGHT + 4 : -4], found[4 : HEIGHT - 4], 0.01)


@pytest.mark.parametrize("listed", [[], [UNIT_MAP]], ids=["libraw", "own"])
def test_a_flat_red_patch_is_not_taken_for_the_sensors_limit(listed):
    light = LIGHT / 4
    light[8:32, 8:40] = 2, 0.1, 0.1
    flat = counts(mosaic(light))
    uneven = flat.copy()
    uneven[50:, 60:] = counts(mosaic(light + 3 * (X / WIDTH)[..., None] * [1, 0, 0]))[50:, 60:]
    found, wanted = (light_of(dng(each, *listed))[12:28, 12:36] for each in (flat, uneven))
    assert_same_light(found, wanted, 0.01)


@pytest.mark.parametrize("enough", [None, 200])
def test_an_x_trans_mosaic_with_a_vignette_opcode(enough):
    pattern = np.array([int(x) for x in "110112112110201021112110110112021201"]).reshape(6, 6)
    light = scene(0.8, 600, 540)
    colours = np.tile(pattern, (90, 100))[..., None]
    stored = counts(np.take_along_axis(light @ TO_CAMERA.T, colours, 2)[..., 0])
    data = dng(stored, opcodes(3, (3, struct.pack(">7d", 0, 0, 0, 0, 0, 0.5, 0.5))))
    data = retagged(data, CFARepeatPatternDim=(6, 6), CFAPattern=pattern.astype("u1").tobytes())
    found = read(data, enough=enough).light.fitted(100).array()
    assert_same_light(2 * found, scene(0.8, 100, 90), 0.06)
