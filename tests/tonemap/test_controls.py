import io
from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image

from imaging.errors import ImageError
from pipeline.kinds import TonemapOptions
from tests.tonemap.scenes import exr, room, texture


def rising(values):
    return all(earlier < later for earlier, later in pairwise(values))


def local_contrast(picture):
    grey = picture[..., 1].astype(np.float32)
    return (grey - cv2.GaussianBlur(grey, (0, 0), 3)).std()


def test_exposure_brightens_every_pixel(tonemap):
    pictures = [tonemap(room(), exposure=stops) for stops in (-4, -1, 0, 1, 4)]
    assert rising([picture.mean() for picture in pictures])
    assert all((brighter >= darker).all() for darker, brighter in pairwise(pictures))


def test_detail_raises_local_contrast(tonemap):
    assert rising([local_contrast(tonemap(room(), detail=x)) for x in (0, 0.5, 1, 2)])


def test_saturation_runs_from_grey_upwards(tonemap):
    chroma = [np.ptp(tonemap(room(), saturation=s), axis=2).mean() for s in (0, 0.5, 1, 2)]
    assert chroma[0] == 0
    assert rising(chroma)


@pytest.mark.parametrize("change", [{"seed": 1}, {"steps": 1}, {"steps": 9}])
def test_seed_and_steps_give_a_variation_of_the_same_picture(tonemap, change):
    assert 0 < np.abs(tonemap(room(), **change) - tonemap(room())).mean() < 6


def test_progress_is_reported_at_every_step(pipeline):
    reports = []
    pipeline.run(exr(room()), TonemapOptions(steps=6), on_progress=reports.append)
    assert len(set(reports)) >= 8
    assert reports == sorted(reports)
    assert reports[-1] == 1


def test_max_size_shrinks_the_picture(tonemap):
    assert tonemap(room(), max_size=100).shape == (75, 100, 3)


def test_infrared_shows_what_haze_hides_and_keeps_the_visible_colour(tonemap):
    visible = room()
    visible[180:280, 40:200] = [0.03, 0.05, 0.09]
    infrared = np.dstack([900 * 2 ** texture(300, 400, seed=5)] * 3)
    alone, fused = (tonemap(visible, nir=nir)[200:260, 60:180] for nir in (None, infrared))
    assert local_contrast(fused) > 3 + local_contrast(alone)
    assert fused[..., 2].mean() > fused[..., 0].mean() + 20


def test_infrared_of_another_size_is_refused(tonemap):
    with pytest.raises(ImageError, match="200x150 and the visible one 400x300"):
        tonemap(room(), nir=room(150, 200))


def test_a_dim_photo_comes_back_enhanced(tonemap):
    dim = np.uint8((255 * (0.012 * 2 ** texture(300, 400)) ** (1 / 2.2)).clip(0, 255))
    photo, file = np.dstack([dim] * 3), io.BytesIO()
    Image.fromarray(photo).save(file, "JPEG", quality=95)
    enhanced = tonemap(file.getvalue())
    assert enhanced.mean() > 2 * photo.mean()
    assert local_contrast(enhanced) > 2 * local_contrast(photo)
