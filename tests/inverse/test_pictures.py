"""What the bundled weights must do, and what other tools are known to get wrong."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from evaluation.cameras import decoded, through_jpeg
from evaluation.inverse_scores import CAMERAS, score
from evaluation.panoramas import load_panoramas, view
from models.colour import luminance, srgb_decode, srgb_encode
from tests.inverse.pictures import (
    COLUMNS,
    ROWS,
    decode,
    display_of,
    distance,
    expand,
    lamp,
    page,
    photograph,
    room,
    scene_of,
    screenshot,
    stops_gained,
    whole,
)


def hue(rgb):
    red, green, blue = rgb.unbind(-1)
    return torch.atan2(3**0.5 * (green - blue), 2 * red - green - blue).rad2deg()


def sky():
    """A gradient that runs slowly into clipping, over a dark ground."""
    light = (1.3 - 0.8 * COLUMNS / 256)[..., None].expand(-1, -1, 3)
    return torch.where((ROWS < 90)[..., None], light, room())


def test_flat_mid_grey_stays_mid_grey(mapper):
    photo = srgb_decode(torch.full((40, 60, 3), 118 / 255))
    assert scene_of(mapper, photo) == pytest.approx(0.18, abs=0.005)


def test_mid_grey_stays_beside_a_lamp(mapper):
    light = lamp()
    light[150:180, 20:60] = 0.18
    assert scene_of(mapper, photograph(light))[155:175, 25:55] == pytest.approx(0.18, abs=0.005)


def test_a_clipped_window_comes_back_above_two(mapper):
    light = room(0.05)
    light[30:100, 150:200] = 10
    light[63:66, 150:200] = light[30:100, 174:176] = 0.03
    assert scene_of(mapper, photograph(light))[30:100, 150:200].median() > 2


def test_a_clipped_lamp_goes_far_above_white(mapper):
    assert scene_of(mapper, photograph(lamp()))[distance() < 5].mean() > 5


def test_a_blown_region_falls_off_without_ring_or_grey_patch(mapper):
    result = luminance(scene_of(mapper, photograph(lamp())))[..., 0]
    rings = torch.stack([result[distance() // 3 == ring].mean() for ring in range(14)])
    assert (rings.diff() < 0).all()
    assert rings[0] > 2 * rings[7] > 2  # All of these were the same white.


def test_a_blown_region_has_no_block_edges(mapper):
    stops = luminance(scene_of(mapper, photograph(lamp())))[..., 0].log2()
    # A dome may be steep, but its curvature does not jump. Bilinear maps give over 0.1.
    assert stops.diff(n=3)[distance()[:, 1:-2] < 18].abs().max() < 0.06


@pytest.mark.parametrize(
    "picture", [page(), page(245), screenshot()], ids=["page", "paper", "screen"]
)
def test_pages_and_screenshots_do_not_glow(mapper, picture):
    assert display_of(mapper, decode(picture)).max() < 1.25
    assert scene_of(mapper, decode(picture)).max() < 1.5


def test_a_white_shirt_does_not_glow(mapper):
    light = room(0.2)
    folds = 0.85 + 0.17 * torch.sin(COLUMNS / 5 + ROWS / 17)
    light[90:, 90:160] = folds[90:, 90:160, None]
    assert display_of(mapper, photograph(light))[90:, 90:160].mean() < 1.8
    assert display_of(mapper, photograph(lamp()))[distance() < 5].mean() > 5


def test_a_products_white_backdrop_does_not_glow(mapper):
    light = room(0.3)
    light[distance(110, 128) > 55] = 1
    assert display_of(mapper, photograph(light)).max() < 1.25


def test_display_keeps_the_shadows_lifts_what_is_bright_and_never_darkens(mapper):
    photo = photograph(lamp())
    gained, peak = stops_gained(display_of(mapper, photo), photo), photo.amax(-1)
    assert gained[peak < 0.02].mean() < 0.1
    assert gained[(peak > 0.6) & (peak < 0.75)].min() > 0.3
    assert gained.min() > -1e-5


@pytest.mark.parametrize("headroom", [0, 1, 3])
def test_display_rolls_off_to_the_headroom(mapper, headroom):
    peak = display_of(mapper, photograph(lamp()), headroom).max()
    assert 2 ** (headroom / 2) - 1e-4 <= peak <= 2**headroom + 1e-4


@pytest.mark.parametrize("render", [scene_of, display_of])
@pytest.mark.parametrize("colour", [(1.0, 0.3, 0.05), (0.1, 0.35, 1.0)])
def test_partly_clipped_colours_keep_the_hue_of_their_light(mapper, render, colour):
    light = lamp(colour, peak=8)
    photo = photograph(light)
    partly = (photo.amax(-1) > 0.99) & (photo.median(-1).values < 0.75)
    ours, photos = ((hue(x) - hue(light))[partly].abs() for x in (render(mapper, photo), photo))
    assert ours.mean() < photos.mean() / 2 and ours.max() < 15


@pytest.mark.parametrize("colour", [(1.0, 0.1, 0.02), (0.0, 0.2, 1.0)])
def test_a_vivid_sign_keeps_its_hue(mapper, colour):
    light = room(0.15)
    light[60:120, 80:170] = torch.tensor(colour)
    photo = photograph(light)
    assert (hue(display_of(mapper, photo)) - hue(photo))[60:120, 80:170].abs().max() < 5


def test_a_warm_light_is_warm_inside_its_white(mapper):
    light = lamp((1.0, 0.55, 0.25), peak=30)
    result = scene_of(mapper, photograph(light))
    warmth = [(x[..., 0] / x[..., 2]).log2()[distance() < 30] for x in (result, light)]
    assert (warmth[0] - warmth[1]).abs().mean() < 0.35  # The photo is 2 stops off at its core.


@pytest.mark.parametrize("render", [scene_of, display_of])
def test_a_black_and_white_photo_stays_so(mapper, render):
    result = render(mapper, photograph(luminance(lamp()).expand(-1, -1, 3)))
    assert result.max() > 2
    torch.testing.assert_close(result.amax(-1), result.amin(-1))


def test_the_steps_between_a_skys_codes_are_not_multiplied(mapper):
    photo = photograph(sky())
    for render in (scene_of, display_of):
        gained = stops_gained(render(mapper, photo), photo)[40, 8:-8]
        # A gain that followed the codes would stand still along each band, then jump.
        assert gained.diff(n=2).abs().max() < 0.012


def test_jpeg_blocks_are_not_multiplied(mapper):
    clean = photograph(sky())
    codes = through_jpeg((255 * srgb_encode(clean)).round().byte().numpy(), 75)
    blocky = decode(codes)
    gained = stops_gained(scene_of(mapper, blocky), blocky)[8:72]
    steps = gained.diff(dim=1).abs()
    assert steps[:, 7::8].mean() < 1.5 * steps.mean()


def test_another_size_has_the_same_look(mapper):
    def resized(image, **how):
        return F.interpolate(image.permute(2, 0, 1)[None], **how)[0].permute(1, 2, 0)

    large = photograph(resized(lamp(), scale_factor=4, mode="bilinear"))
    small = resized(large, scale_factor=0.25, mode="area")
    shrunk = resized(scene_of(mapper, large), scale_factor=0.25, mode="area")
    difference = stops_gained(scene_of(mapper, small), shrunk).abs()
    assert difference.mean() < 0.05
    assert difference[distance() < 20].mean() < 0.15


def test_the_stack_is_darker_and_brighter_by_its_stops(mapper):
    photo = photograph(lamp())
    darker, brighter = expand(mapper, photo).exposures
    assert (darker.name, brighter.name) == ("darker", "brighter")
    assert darker.stops <= -1 and brighter.stops >= 1
    grey = (photo.amin(-1) > 0.16) & (photo.amax(-1) < 0.2)
    dark, bright = (whole(x.render, photo) for x in (darker, brighter))
    assert stops_gained(dark, photo)[grey].median() == pytest.approx(darker.stops, abs=0.05)
    assert bright[grey].median() == pytest.approx(min(1, 0.18 * 2**brighter.stops), rel=0.1)
    assert dark[distance() < 22].std() > 0.02  # It shows what the photo could not.


def test_it_beats_plain_decoding_on_places_it_has_not_seen(mapper, shared):
    rng, gains = np.random.default_rng(0), []
    for panorama in load_panoramas(shared / "data" / "hdr-panoramas", held_out=True):
        for camera in CAMERAS.values():
            shot = camera.photograph(view(panorama, (192, 128), yaw=30), rng)
            photo = torch.from_numpy(decoded(shot.codes))
            gains.append(score(scene_of(mapper, photo), shot)[0] - score(photo, shot)[0])
    assert np.mean(gains) > 1
