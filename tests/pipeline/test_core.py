import io
from typing import get_args

import numpy as np
import pytest
from PIL import Image

from imaging.errors import AlreadyHdrError
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_sdr, write_ultrahdr
from pipeline.kinds import InverseOptions, TonemapOptions
from pipeline.kinds.inverse import InverseFormat
from pipeline.kinds.tonemap import TonemapFormat
from pipeline.stages import MODELLED
from tests.tonemap.scenes import exr, room

SDR = Raster.of(room(90, 120).clip(0, 1))
PHOTO = write_sdr(SDR, "jpeg", Picture(SDR)).data


def light(image):
    return read(image.data).light.array()


@pytest.fixture(scope="module")
def gain_map_photo():
    """Its light is four times its base's."""
    hdr = Raster.of(4 * SDR.array())
    return write_ultrahdr(SDR, SDR, hdr, Picture(SDR), headroom=3).data


@pytest.mark.parametrize("format", get_args(TonemapFormat))
def test_every_format_holds_the_same_picture(pipeline, format):
    plain, other = (
        read(pipeline.run(exr(room(90, 120)), TonemapOptions(format=x)).data).base.array()
        for x in ("png16", format)
    )
    assert np.abs(other - plain).mean() < 0.015


@pytest.mark.parametrize("max_size", [None, 60])
@pytest.mark.parametrize("format", get_args(InverseFormat))
def test_every_hdr_format_keeps_the_photos_level(pipeline, format, max_size):
    hdr = light(pipeline.run(PHOTO, InverseOptions(format=format, max_size=max_size)))
    assert hdr.shape == ((45, 60, 3) if max_size else (90, 120, 3))
    assert np.median(hdr) == pytest.approx(np.median(SDR.array()), rel=0.3)


def test_a_photos_own_gain_map_is_used(pipeline, gain_map_photo):
    outcome = pipeline.run(gain_map_photo, InverseOptions())
    assert outcome.used_gain_map
    assert np.median(light(outcome) / SDR.array()) == pytest.approx(4, rel=0.05)
    assert pipeline.run(gain_map_photo, TonemapOptions()).used_gain_map


def test_a_photo_with_a_gain_map_still_gets_its_stack(pipeline, gain_map_photo):
    outcome = pipeline.run(gain_map_photo, InverseOptions(stack=True))
    darker, brighter = (light(exposure).mean() for exposure in outcome.stack)
    assert darker < SDR.array().mean() < brighter


@pytest.mark.parametrize("options", [TonemapOptions(format="png16"), InverseOptions()])
def test_a_devices_large_strips_give_the_same_picture(pipeline, options, monkeypatch):
    monkeypatch.setattr("imaging.raster.STRIP_PIXELS", 1000)
    usual = light(pipeline.run(PHOTO, options))
    if pipeline.device == "cpu":
        monkeypatch.setattr(pipeline, "device", "cpu:0")
    monkeypatch.setattr("pipeline.strips.DEVICE_STRIP_PIXELS", 5000)
    np.testing.assert_allclose(light(pipeline.run(PHOTO, options)), usual, rtol=0.005)


def test_headroom_caps_a_photos_own_gain_map(pipeline, gain_map_photo):
    outcome = pipeline.run(gain_map_photo, InverseOptions(format="png", headroom=1))
    assert light(outcome).max() == pytest.approx(2, rel=0.01)


def test_the_stack_is_one_darker_and_one_brighter_exposure(pipeline):
    darker, brighter = pipeline.run(PHOTO, InverseOptions(stack=True)).stack
    assert darker.stops < 0 < brighter.stops
    assert light(darker).mean() < SDR.array().mean() < light(brighter).mean()


def test_true_hdr_is_pointed_to_the_other_job(pipeline):
    with pytest.raises(AlreadyHdrError, match="/tonemap"):
        pipeline.run(exr(room(9, 12)), InverseOptions())


@pytest.mark.parametrize("options", [TonemapOptions, InverseOptions])
@pytest.mark.parametrize("max_size", [None, 32])
def test_colour_hidden_under_alpha_changes_nothing(pipeline, options, max_size):
    def visible_light(hidden):
        cut_out, file = np.array(Image.open(io.BytesIO(PHOTO)).convert("RGBA")), io.BytesIO()
        cut_out[:, 61:] = (*hidden, 0)
        Image.fromarray(cut_out).save(file, "PNG")
        result = pipeline.run(file.getvalue(), options(format="png", max_size=max_size))
        picture = read(result.data)
        return picture.light.array()[picture.alpha > 0]

    np.testing.assert_array_equal(visible_light((0, 255, 0)), visible_light((255, 255, 255)))


def test_a_job_can_be_stopped_in_the_full_size_pass(pipeline):
    def stop_while_rendering(progress):
        if MODELLED < progress < 1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        pipeline.run(PHOTO, InverseOptions(), on_progress=stop_while_rendering)
