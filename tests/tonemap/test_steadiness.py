"""The faults that users report of other tone mappers. Levels are of 255."""

import colorsys

import cv2
import numpy as np
import pytest

from pipeline.kinds import TonemapOptions
from tests.tonemap.scenes import exr, landscape, room, texture


@pytest.fixture(scope="module")
def plain(tonemap):
    return tonemap(room())


def test_the_same_input_and_seed_give_the_same_bytes(pipeline):
    first, second = (pipeline.run(exr(room()), TonemapOptions(seed=7)) for _ in range(2))
    assert first.data == second.data


@pytest.mark.parametrize("scale", [1e-5, 1e5])
def test_the_scenes_units_do_not_matter(tonemap, plain, scale):
    assert np.abs(tonemap(room() * scale) - plain).mean() <= 0.5


@pytest.mark.parametrize("size", [(300, 400), (150, 200)])
def test_three_times_the_size_gives_the_same_picture(tonemap, size):
    scene = room(*size)
    large = tonemap(cv2.resize(scene, None, fx=3, fy=3, interpolation=cv2.INTER_NEAREST))
    assert np.abs(large[1::3, 1::3] - tonemap(scene)).mean() <= 4


@pytest.mark.parametrize("size", [(300, 400), (900, 1200)])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, -5.0, 1e9])
def test_a_few_broken_pixels_change_nothing_else(tonemap, value, size):
    scene = room(*size)
    clean = tonemap(scene)
    broken = ([20, 100, 250, 299], [30, 260, 111, 0])
    scene[broken] = value
    difference = np.abs(tonemap(scene) - clean)
    difference[broken] = 0
    assert difference.max() <= 1


def test_black_stays_black(tonemap):
    assert tonemap(np.zeros((40, 60, 3))).max() == 0


@pytest.mark.parametrize("shape", [(1, 1), (90, 70), (3, 5000), (5000, 3)])
def test_a_constant_scene_of_any_shape_is_one_mid_grey(tonemap, shape):
    picture = tonemap(np.full((*shape, 3), 37.0))
    assert picture.shape == (*shape, 3)
    assert np.ptp(picture) <= 1
    assert 90 < picture.mean() < 170


def test_a_light_on_pure_black_shows_against_black(tonemap):
    scene = np.zeros((200, 300, 3))
    scene[90:100, 140:150] = 4
    picture = tonemap(scene)
    assert picture[95, 145].min() > 100
    assert picture[:60].max() <= 5


@pytest.mark.parametrize("sky", [0.02, 0.15, 0.5, 2.0, 30.0])
def test_a_flat_sky_stays_flat_down_to_the_skyline(tonemap, sky):
    scene, is_sky = landscape(sky)
    picture = tonemap(scene)[..., 1]
    clear = cv2.distanceTransform(is_sky.astype(np.uint8), cv2.DIST_L2, 3) > 30
    assert np.ptp(picture[clear]) <= 3
    assert np.ptp(picture[is_sky]) <= 6


@pytest.mark.parametrize("exposure", [0, 2])
def test_a_bright_blue_sky_keeps_its_hue(tonemap, exposure):
    blue = np.array([0.2, 0.42, 1.0])
    shown = tonemap(landscape(20 * blue)[0], exposure=exposure)[20, 200]
    hue, saturation, _ = colorsys.rgb_to_hsv(*shown / 255)
    assert abs(hue - colorsys.rgb_to_hsv(*blue ** (1 / 2.2))[0]) * 360 <= 10
    assert saturation > 0.02


def test_shadow_noise_stays_below_the_detail_around_it(tonemap):
    scene = room()
    scene[180:280, 40:160] = 0.001 + np.random.default_rng(0).normal(0, 0.0004, (100, 120, 1))
    picture = tonemap(scene)[..., 1].astype(np.float32)
    fine = picture - cv2.GaussianBlur(picture, (0, 0), 2)
    assert fine[195:265, 55:145].std() < fine[195:265, 200:380].std()


def test_a_smooth_ramp_shows_no_tile_seams(tonemap):
    ramp = np.exp2(np.add.outer(np.linspace(0, 2, 480), np.linspace(0, 6, 640)))
    picture = tonemap(np.dstack([ramp] * 3))[..., 1]
    for axis in (0, 1):
        steps = np.diff(picture, axis=axis)
        assert steps.min() >= -1
        assert steps.max() <= 2


def test_a_panoramas_ends_meet_without_a_seam(tonemap):
    half = texture(256, 256)
    around = 3 * np.sin(np.linspace(0, 2 * np.pi, 512))
    picture = tonemap(np.dstack([np.exp2(np.hstack([half, half[:, ::-1]]) + around)] * 3))
    assert np.abs(picture[:, 0] - picture[:, -1]).mean() <= 1


def test_window_and_room_both_show_detail_above_real_black(plain):
    window, wall = plain[70:140, 210:320, 1], plain[170:, :, 1]
    assert window.mean() > wall.mean() + 50
    assert window.std() > 12 and np.mean(window > 250) < 0.02
    assert wall.std() > 12 and wall.mean() > 60
    assert plain.min() < 25


@pytest.mark.parametrize("border", [40, 200])
def test_an_empty_background_does_not_move_the_exposure(tonemap, plain, border):
    framed = tonemap(np.pad(room(), [(border, border), (border, border), (0, 0)]))
    assert abs(framed[border:-border, border:-border].mean() - plain.mean()) < 12
