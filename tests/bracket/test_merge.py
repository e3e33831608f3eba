import cv2
import numpy as np
import pytest
from PIL import Image

from evaluation.brackets import CURVES, STOPS, decibels, ghosts, jpeg_of, shoot
from imaging.errors import ImageError
from models.bracket.arrays import remapped
from tests.bracket.scenes import HEIGHT, WIDTH, codes_of, dng, frames_of, merge, saved, scene


def stops_off(light, truth):
    off = np.log2(light.clip(1e-9) / truth)
    return np.abs(off - np.median(off))


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize(("case", "least"), [("tripod", 42), ("hand-held", 38), ("moving", 34)])
def test_the_scene_is_recovered(pipeline, curve, case, least):
    bracket = shoot(scene(), case, np.random.default_rng(0), CURVES[curve])
    light, frames = merge(pipeline, bracket.files)
    assert decibels(light, bracket.truth) > least
    assert [x.stops for x in frames] == pytest.approx(STOPS, abs=0.05)
    assert [x.reference for x in frames] == [False, False, True, False, False]
    centre = np.array([[[WIDTH - 1, HEIGHT - 1]]]) / 2
    for frame, homography in zip(frames, bracket.homographies, strict=True):
        shift = (cv2.perspectiveTransform(centre, homography) - centre).ravel()
        assert frame.shift == pytest.approx(shift, abs=0.25)


def test_the_order_of_the_files_does_not_matter(pipeline):
    files = shoot(scene(), "moving", np.random.default_rng(0), stops=(-2, 0, 2)).files
    shuffled, frames = merge(pipeline, [files[1], files[2], files[0]])
    assert np.array_equal(shuffled, merge(pipeline, files)[0])
    assert [(x.name, round(x.stops)) for x in frames] == [("1.jpg", 0), ("2.jpg", 2), ("3.jpg", -2)]


@pytest.mark.parametrize(
    "seconds",
    [(None,) * 4, (1, 1, 1, 1), (64, 16, 4, 1), (1, 4, 40, 64), (1, None, 16, 64)],
    ids=["missing", "copied", "reversed", "one wrong", "one missing"],
)
def test_the_pixels_overrule_exif(pipeline, seconds):
    shots = zip((-4, -2, 0, 2), seconds, strict=True)
    files = [jpeg_of(codes_of(scene(), stops), time) for stops, time in shots]
    _, frames = merge(pipeline, files, reference=3)
    assert [x.stops for x in frames] == pytest.approx([-4, -2, 0, 2], abs=0.15)


@pytest.mark.parametrize("reference", [1, 3])
def test_the_reference_gives_the_view_with_no_empty_border(pipeline, reference):
    wide = scene(size=(WIDTH + 60, HEIGHT))
    views = [wide[:, left : left + WIDTH] for left in (0, 30, 60)]
    files = [
        jpeg_of(codes_of(view, stops)) for view, stops in zip(views, (-3, -2, -1), strict=True)
    ]
    light, frames = merge(pipeline, files, reference=reference)
    assert frames[reference - 1].reference
    assert frames[1].shift == pytest.approx([30 * (reference - 2), 0], abs=0.2)
    assert stops_off(light, views[reference - 1]).mean((0, 2)).max() < 0.2


def test_frames_of_one_exposure_lose_noise(pipeline):
    rng, truth = np.random.default_rng(0), scene().clip(0.02, 2)
    noisy = [truth * 2 ** rng.normal(0, 0.15, truth.shape) for _ in range(6)]
    light, frames = merge(pipeline, [saved(codes_of(x, -2), "PNG") for x in noisy])
    assert [x.stops for x in frames] == pytest.approx([0] * 6, abs=0.03)
    assert stops_off(light, truth).mean() < 0.5 * stops_off(noisy[0], truth).mean()


def test_shadows_take_the_long_exposure(pipeline):
    files, truth, _ = shoot(scene(), "hand-held", np.random.default_rng(0), stops=(-2, 0, 3))
    dark = truth.max(-1) < 0.02
    with_it, without = (merge(pipeline, x, reference=2)[0] for x in (files, files[:2]))
    assert stops_off(with_it, truth)[dark].mean() < 0.6 * stops_off(without, truth)[dark].mean()


def test_a_shadow_that_the_reference_crushed_is_reached_step_by_step(pipeline):
    truth = scene()
    truth[:, 200:] = truth[:, 200:].clip(0.02, 0.3) / 400
    light, _ = merge(pipeline, frames_of(truth, (0, 3, 6, 9)), reference=1)
    assert np.quantile(stops_off(light, truth)[:, 220:], 0.95) < 0.2


def test_what_passed_before_a_blown_window_leaves_no_patch(pipeline):
    room = scene().clip(0, 0.8)
    room[40:160, 100:260] = 2.5, 3, 3.5
    passing = room.copy()
    passing[80:200, 160:200] = 0.05
    light, _ = merge(pipeline, frames_of(passing, [-2]) + frames_of(room, [0, 2]))
    assert stops_off(light, room)[50:150, 110:250].max() < 0.25


def raw_frames(light, white=1.0):
    return [dng(light * 2.0**stops, white) for stops in (-2, 0, 2)]


@pytest.mark.parametrize("frames", [frames_of, raw_frames, lambda x: raw_frames(x, 0.88)])
def test_what_every_frame_clipped_is_white_and_brightest(pipeline, frames):
    truth = scene().clip(0, 3)
    truth[100:140, 160:200] = 100
    light, _ = merge(pipeline, frames(truth))
    lamp = light[106:134, 166:194]
    assert lamp.min() > light[:90].max()
    assert (lamp.max(-1) / lamp.min(-1)).max() < 1.35
    assert np.quantile(stops_off(light, truth), 0.9) < 0.12


def test_an_even_white_wall_is_not_taken_for_clipped(pipeline):
    truth = scene().clip(0, 0.75)
    light, _ = merge(pipeline, frames_of(truth, (0, 0)))
    assert np.quantile(stops_off(light, truth)[truth.min(-1) > 0.7], 0.99) < 0.1


@pytest.mark.parametrize("size", [(3000, 60), (60, 3000), (97, 75)])
def test_frames_of_any_shape_may_move(pipeline, size):
    truth = scene()[np.arange(size[1]) % HEIGHT][:, np.arange(size[0]) % WIDTH]
    stirred = np.roll(truth, 1, 0)
    stirred[:, : size[0] // 3] = np.roll(stirred[:, : size[0] // 3], 2, 0)
    light, _ = merge(pipeline, frames_of(stirred, [-2]) + frames_of(truth, [0, 2]))
    assert np.quantile(stops_off(light, truth), 0.9) < 0.15


def test_raw_and_finished_frames_do_not_mix(pipeline):
    with pytest.raises(ImageError, match=r"2\.jpg: It is a finished photo, and 1\.jpg is raw"):
        merge(pipeline, [dng(scene()), *frames_of(scene(), [2])])


def test_frames_may_differ_in_format_depth_and_orientation(pipeline):
    truth, turned = scene().clip(0, 3.5), Image.Exif()
    turned[274] = 6
    deep = (65535 * CURVES["srgb"](truth / 4)).astype("u2")
    files = [
        cv2.imencode(".png", deep[..., ::-1])[1].tobytes(),
        saved(np.rot90(codes_of(truth, 0)), "JPEG", exif=turned, quality=98),
        saved(codes_of(truth, 2), "WEBP", lossless=True),
    ]
    assert decibels(merge(pipeline, files)[0], truth) > 40


def test_a_change_of_white_balance_is_undone(pipeline):
    truth = scene().clip(0, 2.8)
    warm = frames_of(truth * np.float32([1.25, 1, 0.75]), [-2])
    assert decibels(merge(pipeline, warm + frames_of(truth, [0, 2]))[0], truth) > 40


@pytest.mark.parametrize("stops", [-3, -1, 0.3, 3])
def test_a_frame_of_another_scene_is_named(pipeline, stops):
    with pytest.raises(ImageError, match=r"^4\.jpg: It shows another scene"):
        merge(pipeline, frames_of(scene()) + frames_of(scene(1), [stops]))


@pytest.mark.parametrize(("level", "word"), [(0, "black"), (255, "white")])
def test_a_blank_frame_is_left_out(pipeline, level, word):
    blank = jpeg_of(np.full((HEIGHT, WIDTH, 3), level, "u1"))
    light, (first, *others) = merge(pipeline, [blank, *frames_of(scene())], reference=3)
    assert word in first.left_out
    assert first.stops is first.shift is None
    assert not any(x.left_out for x in others)
    assert np.array_equal(light, merge(pipeline, frames_of(scene()))[0])


def test_fifteen_frames_reach_from_nearly_black_to_nearly_white(pipeline):
    stops = np.linspace(-7, 7, 15)
    bracket = shoot(scene(), "hand-held", np.random.default_rng(0), stops=stops)
    light, frames = merge(pipeline, bracket.files)
    assert [x.stops for x in frames] == pytest.approx(stops, abs=0.1)
    assert decibels(light, bracket.truth) > 38


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (700, 1), (9, 500), (64, 64)])
@pytest.mark.parametrize("levels", [(60, 120), (0, 0), (255, 255)])
def test_plain_grey_frames_of_any_size_give_plain_light(pipeline, size, levels):
    light, _ = merge(pipeline, [saved(np.full(size[::-1], x, "u1"), "PNG") for x in levels])
    assert light.shape == (*size[::-1], 3)
    assert light.max() == pytest.approx(light.min(), rel=0.02)


def test_a_flow_reaches_the_far_end_of_a_panorama():
    panorama = np.arange(40_000, dtype="f4")[None].repeat(9, 0)
    far = np.array([[1, 0, 39_000.0], [0, 1, 0], [0, 0, 1]])
    assert remapped(panorama, np.ones((4, 4, 2), "f4"), far)[2, 2] == pytest.approx(39_003)


def test_the_ghost_score_sees_a_ghost():
    truth = scene()
    frames = [codes_of(truth, stops) for stops in (-2, 0, 2)]
    assert ghosts(truth, frames) < 0.01
    assert ghosts(truth + np.roll(truth, 20, 1), frames) > 0.2
