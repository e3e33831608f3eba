"""What the pictures must look like. Levels are of 255."""

import cv2
import imageio.v3 as iio
import numpy as np
import pytest
import torch

from imaging.reading import read
from models.colour import srgb_decode, srgb_encode
from pipeline.inputs import InputFile
from pipeline.kinds import TonemapOptions
from tests.tonemap.scenes import SAMPLES, luma, room, texture, view


@pytest.fixture(scope="module")
def panorama(shared):
    return lambda name, column: view(shared / f"data/hdr-panoramas/{name}_1k.exr", column)


def png(codes):
    return iio.imwrite("<bytes>", np.uint8(codes), extension=".png")


def cast(picture):
    """The mean of red and of blue, less that of green."""
    return (picture[..., ::2] - picture[..., 1:2]).mean((0, 1))


@pytest.mark.parametrize(("name", "column"), [("hansaplatz", 422), ("shanghai_bund", 875)])
def test_a_night_is_dark_unless_metered_evenly(tonemap, panorama, name, column):
    night = panorama(name, column)
    assert 40 <= luma(tonemap(night)).mean() <= 75
    assert 105 <= luma(tonemap(night, metering="even")).mean() <= 125


@pytest.mark.parametrize(("name", "column"), [("lebombo", 124), ("snowy_park_01", 397)])
def test_a_pale_scene_is_bright_unless_metered_evenly(tonemap, panorama, name, column):
    pale = panorama(name, column)
    assert luma(tonemap(pale)).mean() > 135
    assert 105 <= luma(tonemap(pale, metering="even")).mean() <= 125


@pytest.mark.parametrize(("exposure", "levels"), [(1, 4), (1 / 8, 10)])
def test_a_finished_photo_is_left_alone_and_a_dim_one_comes_back(tonemap, exposure, levels):
    photo = iio.imread(SAMPLES / "coffee.jpg")
    given = png(
        (255 * srgb_encode(exposure * srgb_decode(torch.tensor(photo / 255)))).round().numpy()
    )
    assert np.abs(luma(tonemap(given)) - luma(photo)).mean() < levels


def test_a_white_page_stays_white_and_its_text_black(tonemap):
    page = np.full((300, 400, 3), 255, np.uint8)
    for row in range(40, 280, 30):
        cv2.putText(page, "Dodging and burning", (20, row), 0, 0.9, (0, 0, 0), 2)
    picture = tonemap(png(page))
    assert picture[page == 255].mean() > 248
    assert picture[page == 0].max() < 5


def test_a_backlit_subject_gets_lighter_and_its_sky_stays(tonemap):
    photo = luma(iio.imread(SAMPLES / "city.jpg"))
    change = luma(tonemap((SAMPLES / "city.jpg").read_bytes())) - photo
    assert change[photo < 80].mean() > 10
    assert abs(change[photo > 200].mean()) < 6


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("shanghai_bund", 875),
        ("st_peters_square_night", 62),
        ("anniversary_lounge", 906),
        ("lythwood_room", 335),
    ],
    ids=["floodlit facade", "white dome", "lamp shades", "window"],
)
def test_bright_surfaces_keep_texture_and_colour(tonemap, panorama, name, column):
    scene = panorama(name, column)
    picture, y = tonemap(scene), cv2.medianBlur(np.float32(luma(scene)), 5)
    bright = (y > np.quantile(y, 0.97)) & (y < np.quantile(y, 0.998))
    shown = luma(picture)
    assert np.mean(shown[bright] > 250) < 0.03
    assert (shown - cv2.GaussianBlur(shown, (0, 0), 2))[bright].std() > 8
    colour = scene[bright].clip(1e-9) ** (1 / 2.2)
    saturations = [
        np.median(np.ptp(x, axis=1) / x.max(1).clip(1e-9)) for x in (colour, picture[bright])
    ]
    assert saturations[1] > 0.5 * saturations[0]


def test_lifted_shadows_show_no_colour_noise_and_keep_their_colours(tonemap):
    scene = room()
    scene[200:260, 60:140] = [0.06, 0.01, 0.01]
    noisy = scene + np.random.default_rng(0).normal(0, 0.006, scene.shape)
    picture = np.float32(tonemap(noisy))
    chroma = picture[170:, 180:, 2] - picture[170:, 180:, 1]
    expected = np.float32(tonemap(scene))[170:, 180:]
    assert (chroma - expected[..., 2] + expected[..., 1]).std() < 5
    assert cast(picture[205:255, 65:135])[0] > 40


def test_a_black_background_does_not_become_noise(tonemap):
    scene = np.pad((iio.imread(SAMPLES / "coffee.jpg") / 255) ** 2.2, [(200,), (300,), (0,)])
    picture = tonemap(scene + np.abs(np.random.default_rng(0).normal(0, 3e-4, scene.shape)))
    assert picture[:150].mean() < 30
    assert np.ptp(picture[:150], axis=2).mean() < 3


@pytest.mark.parametrize("lowest", [-np.inf, 0], ids=["negative", "clipped"])
def test_ringing_leaves_no_black_specks_around_the_sun(tonemap, lowest):
    sky = np.dstack([2 ** (0.2 * texture(150, 200))] * 3)
    sky[60:63, 90:93] = 3e4
    scene = cv2.resize(sky, None, fx=3, fy=3, interpolation=cv2.INTER_LANCZOS4).clip(lowest)
    assert np.count_nonzero(scene[..., 1] <= 0) > 100
    picture = luma(tonemap(scene))
    assert picture[scene[..., 1] <= 0].min() > 0.7 * np.median(picture)


@pytest.mark.parametrize(
    "lamp", [[1.7, 1, 0.35], [0.85, 1.1, 0.65]], ids=["tungsten", "fluorescent"]
)
def test_white_balance_takes_the_cast_off_a_room(tonemap, lamp):
    scene = view(SAMPLES / "interior.exr", 290)
    neutral = cast(tonemap(scene, white_balance="auto"))
    kept, balanced = (
        np.abs(cast(tonemap(scene * lamp, white_balance=x)) - neutral).sum()
        for x in ("none", "auto")
    )
    assert kept > 25
    assert balanced < 0.4 * kept


def test_white_balance_keeps_a_sunset_warm(tonemap, panorama):
    sunset = panorama("venice_sunset", 400) * [1.2, 1, 0.75]
    kept, balanced = (cast(tonemap(sunset, white_balance=x)) @ [1, -1] for x in ("none", "auto"))
    assert balanced > 0.8 * kept > 8


def test_infrared_shows_more_of_a_hazy_mountain(pipeline, shared):
    files = [(shared / f"data/infrared/mountain_{x}.jpg").read_bytes() for x in ("visible", "nir")]
    inputs = [InputFile(files[0]), InputFile(files[1], "nir")]
    alone, fused = (
        np.log2(luma(read(pipeline.run(x, TonemapOptions()).data).light.array()) + 0.01)
        for x in (inputs[:1], inputs)
    )
    contrasts = [(x - cv2.GaussianBlur(x, (0, 0), 3)).std() for x in (alone, fused)]
    assert contrasts[1] > 1.2 * contrasts[0]
