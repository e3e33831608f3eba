"""What is even in a photo stays even: surfaces, lettering, skies and a panorama's join."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from benchmarks.inverse.jobs import light, run
from tests.inverse.pictures import (
    COLUMNS,
    ROWS,
    codes_of,
    decode,
    display_of,
    distance,
    lamp,
    photograph,
    room,
    scene_of,
    slide,
    stops_gained,
)

either_format = pytest.mark.parametrize("render", [scene_of, display_of])


def spread(stops):
    return float(stops.quantile(0.95) - stops.quantile(0.05))


def fine_room(level, seed=0):
    grain = torch.randn(*ROWS.shape, 1, generator=torch.Generator().manual_seed(seed))
    return room(level, seed) * (1 + 0.05 * grain)


@either_format
@pytest.mark.parametrize("seed", range(3))
def test_both_wings_of_a_collar_gain_alike(mapper, render, seed):
    scene = fine_room(0.12, seed)
    scene[110:, 70:190] = 0.015
    wings = [(ROWS > 110) & (ROWS - 110 + 1.5 * (COLUMNS - x).abs() < 36) for x in (104, 156)]
    scene[wings[0]], scene[wings[1]] = 1.1, 1.3
    photo = photograph(scene)
    left, right = (stops_gained(render(mapper, photo), photo)[x].mean() for x in wings)
    assert abs(left - right) < 0.2


@either_format
@pytest.mark.parametrize("seed", range(3))
def test_a_white_desk_has_no_blotches(mapper, render, seed):
    scene = fine_room(0.15, seed)
    desk = (ROWS > 120) & (ROWS < 175) & ((COLUMNS - 128).abs() < ROWS - 60)
    desk &= (distance(140, 90) > 14) & ((COLUMNS - 160).abs() > 3)
    scene[desk] = 1.2
    photo = photograph(scene)
    assert spread(stops_gained(render(mapper, photo), photo)[desk]) < 0.35


@either_format
def test_a_slides_white_stays_one_white(mapper, render):
    photo = decode(slide())
    white = render(mapper, photo)[photo.amin(-1) == 1]
    assert spread(white.log2()) < 0.05 and white.max() < 1.1


@either_format
def test_subtitles_are_even_while_the_lamp_above_them_rises(mapper, render):
    image = Image.fromarray(codes_of(lamp() + fine_room(0.05))).resize((768, 576))
    ImageDraw.Draw(image).text((40, 500), "We should have left an hour ago.", font_size=44)
    photo = decode(image)
    result = render(mapper, photo)
    assert spread(result[480:][photo[480:].amin(-1) == 1].log2()) < 0.3
    assert result[180, 450].mean() > 4


@either_format
def test_a_skyline_has_no_halo(mapper, render):
    skyline = 100 + 40 * (COLUMNS // 40 % 2)
    sky = torch.tensor([0.5, 0.6, 0.75]).expand(*ROWS.shape, 3)
    photo = photograph(torch.where((skyline > ROWS)[..., None], sky, fine_room(0.03)))
    gained = stops_gained(render(mapper, photo), photo)[skyline > ROWS]
    assert gained.max() - gained.min() < 0.05
    assert render is scene_of or gained.min() > 0.3


@pytest.mark.parametrize("format", ["tiff", "png"])
def test_a_panorama_has_no_seam_beside_its_sun(pipeline, format):
    half = (lamp(peak=200) + fine_room(0.1))[:128]
    sphere = photograph(torch.cat([half[:, 64:192], fine_room(0.1, 1)[:128, :128]], 1))
    sphere = sphere.roll(-98, 1)
    gained = stops_gained(light(run(pipeline, codes_of(sphere), format=format)), sphere)
    clipped = sphere[:, [0, -1]].amin((1, 2)) == 1
    assert gained[clipped, 0].max() > 1
    assert (gained[:, 0] - gained[:, -1])[clipped].abs().max() < 0.05


@either_format
def test_a_tiny_light_sparkles_wherever_it_falls(mapper, render):
    night = photograph(fine_room(0.008)).repeat_interleave(8, 0).repeat_interleave(8, 1)
    night, gains = night[:, :1024].contiguous(), []
    for row, column in [(300, 400), (302, 402), (303, 407), (911, 123), (1200, 803)]:
        photo = night.clone()
        photo[row : row + 2, column : column + 2] = 1
        gains.append(float(render(mapper, photo)[row, column].mean().log2()))
    assert min(gains) > 1 and np.ptp(gains) < 0.4
