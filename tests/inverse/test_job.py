"""The inverse job's options, through the pipeline."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.inverse.jobs import by_libultrahdr, light, run
from evaluation.gain_maps import gain_between
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.writing import write_sdr, write_ultrahdr
from models.inverse import InverseToneMapper
from models.inverse.parameters import PARAMETERS
from pipeline.kinds import InverseOptions
from pipeline.kinds.inverse import LOOK
from tests.inverse.pictures import codes_of, lamp, photograph, room, stops_gained

PHOTO = photograph(lamp() + room(0.15, seed=1))
CODES = codes_of(PHOTO)


@pytest.fixture(scope="module")
def gain_map_photo():
    """Its light is one stop above its base's."""
    sdr, hdr = (Raster.of(x.numpy()) for x in (PHOTO, 2 * PHOTO))
    return write_ultrahdr(sdr, sdr, hdr, Picture(sdr), headroom=3).data


@pytest.mark.parametrize("strength", [0, 0.5, 2])
def test_strength_scales_the_rise_in_stops(pipeline, strength):
    usual, scaled = (
        stops_gained(light(run(pipeline, CODES, format="png", strength=x, headroom=5.6)), PHOTO)
        for x in (1, strength)
    )
    unclipped = (PHOTO.amax(-1) < 0.8) & (PHOTO.amin(-1) > 0.01)
    assert usual[unclipped].max() > 0.3
    assert (scaled - strength * usual)[unclipped].abs().max() < 0.01
    assert (scaled.max() > usual.max()) == (strength > 1)


def test_headroom_caps_any_strength(pipeline):
    assert 1.9 < light(run(pipeline, CODES, format="png", strength=2, headroom=1)).max() < 2.01


@pytest.mark.parametrize("strength", [0, 1, 2])
def test_strength_scales_a_photos_own_gain_map(pipeline, gain_map_photo, strength):
    result = pipeline.run(gain_map_photo, InverseOptions(format="png", strength=strength))
    assert stops_gained(light(result), PHOTO).median() == pytest.approx(strength, abs=0.03)


def test_display_formats_show_one_rendition_of_a_large_jpeg(pipeline):
    large = Raster.of(np.kron(PHOTO.numpy(), np.ones((8, 8, 1), "f4")))
    photo = write_sdr(large, "jpeg", Picture(large)).data
    ultra, pq = (pipeline.run(photo, InverseOptions(format=x)) for x in ("ultrahdr", "png"))
    assert ultra.look == pq.look
    assert gain_between(light(pq), by_libultrahdr(ultra)).abs().mean() < 0.03


@pytest.mark.parametrize("format", ["tiff", "png"])
def test_a_photo_with_its_own_look_is_the_same_picture(pipeline, format):
    first = run(pipeline, CODES, format=format)
    again = run(pipeline, CODES, format=format, look=first.look)
    assert (again.look, again.data) == (first.look, first.data)


@pytest.mark.parametrize("format", ["tiff", "png"])
def test_two_views_with_one_look_gain_alike(pipeline, format):
    look = run(pipeline, CODES).look
    left, right = (
        light(run(pipeline, view, format=format, look=look))
        for view in (CODES[:, :180], CODES[:, 76:])
    )
    assert stops_gained(left[:, 102:154], right[:, 26:78]).abs().mean() < 0.1


def test_a_look_overrides_what_the_photo_would_get(pipeline):
    result = run(pipeline, CODES, format="png", look=LOOK.encode([0] * LOOK.length))
    assert stops_gained(light(result), PHOTO).abs().max() < 0.01


@pytest.mark.parametrize("format", ["exr", "ultrahdr"])
@pytest.mark.parametrize("signs", [(1,), (-1,), (1, -1)])
def test_any_look_that_decodes_renders(pipeline, format, signs):
    look = LOOK.encode(9999 * np.resize(signs, LOOK.length))
    assert torch.isfinite(light(run(pipeline, CODES, format=format, look=look, stack=True))).all()


def test_a_gain_map_photo_has_a_look_and_runs_no_exposure_model(
    pipeline, gain_map_photo, monkeypatch
):
    whole = pipeline.run(gain_map_photo, InverseOptions(stack=True))
    monkeypatch.delattr(InverseToneMapper, "__call__")
    assert pipeline.run(gain_map_photo, InverseOptions()).look == whole.look is not None


def test_the_version_follows_the_parameters(mapper, monkeypatch):
    assert InverseToneMapper.load().version == mapper.version
    monkeypatch.setattr("models.inverse.mapper.P", replace(PARAMETERS, knee=0.5))
    assert InverseToneMapper.load().version != mapper.version
