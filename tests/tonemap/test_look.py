"""Levels are of 255."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from pipeline.kinds import KINDS, TonemapOptions
from pipeline.kinds.tonemap import LOOK
from tests.tonemap.scenes import SAMPLES, exr, luma, room, view


@pytest.fixture(scope="module")
def scene():
    return view(SAMPLES / "interior.exr", 290)


@pytest.fixture(scope="module")
def look_of(pipeline):
    return lambda scene, **options: pipeline.run(exr(scene), TonemapOptions(**options)).look


@pytest.mark.parametrize("options", [{}, {"metering": "even", "white_balance": "auto"}])
def test_a_picture_with_its_own_look_is_the_same(tonemap, look_of, scene, options):
    warm = scene * [1.5, 1, 0.5]
    again = tonemap(warm, look=look_of(warm, **options))
    assert np.abs(again - tonemap(warm, **options)).max() <= 1


def test_the_look_is_taken_before_the_controls_and_handed_back(look_of, scene):
    look = look_of(scene)
    assert look_of(scene, exposure=1, detail=2, saturation=0) == look
    assert look_of(room(), look=look) == look


def test_the_scenes_units_change_only_the_first_number(look_of, scene):
    first, second = (np.array(LOOK.decode(look_of(scene * scale))) for scale in (1, 8))
    np.testing.assert_allclose(second - first, 3 * np.eye(LOOK.length)[0], atol=0.01)


def test_two_views_with_one_look_agree(tonemap, look_of, scene):
    look = look_of(scene)
    left, right = tonemap(scene[:, :302], look=look), tonemap(scene[:, 130:], look=look)
    assert np.abs(luma(left[:, 173:259]) - luma(right[:, 43:129])).mean() <= 4


def test_a_fade_fades(tonemap, look_of, scene):
    look = look_of(scene)
    means = [luma(tonemap(scene / 2**stops, look=look)).mean() for stops in (0, 2, 4, 8)]
    assert means == sorted(means, reverse=True)
    assert means[0] - means[1] >= 30
    assert means[-1] < 10


@settings(max_examples=12)
@given(
    st.lists(st.sampled_from([-9999, -1, 0, 3, 9999]), min_size=LOOK.length, max_size=LOOK.length)
)
def test_any_look_that_decodes_renders(tonemap, values):
    assert tonemap(room(60, 80) - 0.01, look=LOOK.encode(values)).shape == (60, 80, 3)


@pytest.mark.parametrize(
    "option",
    [{"look": LOOK.encode([0] * LOOK.length)}, {"metering": "even"}, {"white_balance": "auto"}],
)
def test_sd15_refuses_what_needs_the_scene_reader(option):
    with pytest.raises(ValidationError, match="Only the model compact"):
        KINDS["tonemap"].parse({"model": "sd15", **option})
