"""The result is the fusion of the exposures that the job returns, and each has its part."""

from copy import deepcopy
from dataclasses import replace

import torch

from benchmarks.inverse.jobs import fusing, light, run
from models.colour import luminance
from tests.inverse.pictures import (
    COLUMNS,
    codes_of,
    distance,
    lamp,
    photograph,
    room,
    scene_of,
    stops_gained,
)


def test_the_returned_exposures_are_what_the_result_shows(pipeline):
    photo = photograph(lamp())
    result = run(pipeline, codes_of(photo), stack=True, quality=100)
    darker, brighter = (light(x) / 2**x.stops for x in result.stack)
    assert light(result)[distance() < 8].min() > 2
    assert stops_gained(darker, light(result))[distance() < 20].abs().mean() < 0.1
    assert stops_gained(brighter, light(result))[photo.amax(-1) < 0.03].abs().mean() < 0.03


def test_the_darker_exposures_stops_bound_the_highlights(mapper):
    timid = replace(mapper, network=deepcopy(mapper.network))
    timid.network.darker.stops.bias.fill_(-30)
    photo = photograph(lamp())
    assert scene_of(timid, photo).max() < scene_of(mapper, photo).max() / 2


def test_the_brighter_exposure_smooths_bands_and_leaves_texture(pipeline):
    scene = lamp()
    scene[130:] = (0.001 + 0.002 * COLUMNS[130:] / 256)[..., None]
    codes = codes_of(scene)
    whole, without = (
        luminance(light(run(x, codes)))[..., 0]
        for x in (pipeline, fusing(pipeline, darker=True, brighter=False))
    )
    assert whole[160].diff().abs().max() < 0.4 * without[160].diff().abs().max()
    texture = whole[:120, :80].diff().std() / without[:120, :80].diff().std()
    assert 0.9 < texture < 1.1


def test_the_brighter_exposure_gives_crushed_shadows_light_but_not_black_bars(pipeline):
    scene = (room(0.012) * torch.logspace(-0.7, 1.3, 256)[:, None] - 0.004).clamp(min=0)
    crushed = scene.amax(-1) == 0
    scene[:40] = 0
    result = luminance(light(run(pipeline, codes_of(scene))))[..., 0]
    assert result[50:][crushed[50:]].mean() > 5e-5
    assert result[:16].max() < 1e-5
