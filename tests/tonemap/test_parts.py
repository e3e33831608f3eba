import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from torch.nn.functional import interpolate

from models.field import Field
from models.filters import gaussian_blur
from models.tonemap import panorama
from models.tonemap.curve import fit_strength
from models.tonemap.mapper import Controls
from models.tonemap.tiles import Tiling
from tests.tonemap.scenes import room, texture

sides = st.integers(1, 50)


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@given(sides, sides, st.integers(1, 15))
def test_tiles_merge_back_into_the_image(height, width, stride):
    image, tiling = noise(1, 2, height, width), Tiling(height, width, 16, stride)
    torch.testing.assert_close(tiling.merge(tiling.split(image)), image)


@given(sides, sides, sides, sides, st.data())
def test_enlarged_rows_are_those_of_the_whole_enlargement(h, w, height, width, data):
    h, height = sorted([h, height])
    start = data.draw(st.integers(0, height - 1))
    rows = slice(start, data.draw(st.integers(start + 1, height)))
    whole = interpolate(noise(1, 2, h, w), (height, width), mode="bilinear")[0]
    strip = Field(noise(2, h, w), (width, height), spline=False).planes(rows)
    torch.testing.assert_close(strip, whole[:, rows], atol=1e-4, rtol=0)


@given(st.integers(1, 120), st.integers(1, 120))
def test_the_blur_is_a_mirrored_gaussian(height, width):
    image = noise(height, width)
    expected = gaussian_filter(image.numpy(), 2, mode="mirror", radius=6)
    np.testing.assert_allclose(gaussian_blur(image, 2), expected, atol=1e-5)


def test_a_deeper_scene_gets_a_stronger_curve():
    shallow, deep = (fit_strength(torch.logspace(-stops, 0, 999, 2)) for stops in (6, 16))
    assert deep > 100 * shallow


def test_only_a_wide_scene_whose_ends_match_is_a_full_circle():
    stops = torch.from_numpy(texture(100, 200))
    mirrored = torch.cat([stops, stops.flip(-1)], -1)
    assert panorama.is_full_circle(mirrored, (400, 100))
    assert not panorama.is_full_circle(mirrored, (400, 300))
    assert not panorama.is_full_circle(stops, (200, 100))


@pytest.mark.parametrize("hint", ["mscn_hint", "luma_hint"])
def test_the_network_follows_each_hint(pipeline, hint):
    backbone = pipeline.tone_mapper.backbone
    scene = torch.from_numpy(room(96, 96)).permute(2, 0, 1)[None].to(backbone.device)
    tile, z = backbone.conditions(scene), noise(1, 1, 96, 96).to(backbone.device)
    flipped = tile._replace(**{hint: getattr(tile, hint).flip(-1)})
    first = backbone.schedule(4)[0]
    a, b = (backbone.denoiser(hints).predict_clean(z, first) for hints in (tile, flipped))
    assert (a - b).std() > 0.2 * a.std()


def test_no_tensor_is_made_on_the_default_device(pipeline):
    scene = torch.from_numpy(room(120, 160)).to(pipeline.device)
    with torch.device("meta"):
        tone_map = pipeline.tone_mapper(scene, (160, 120), Controls(saturation=1.2))
        picture = tone_map.render((160, 120))(scene, slice(0, 120))
    assert picture.device == scene.device
    assert picture.isfinite().all()
