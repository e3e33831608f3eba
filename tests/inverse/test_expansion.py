import pytest
import torch

from models.errors import WeightsError
from models.field import Field
from models.inverse import InverseToneMapper
from models.weights import save_weights
from tests.inverse.pictures import (
    HEIGHT,
    WIDTH,
    display_of,
    expand,
    lamp,
    photograph,
    scene_of,
    whole,
)


def test_strips_join_without_seams(mapper):
    photo, size = photograph(lamp()).contiguous(), (WIDTH, HEIGHT)
    expansion = expand(mapper, photo)
    renders = [expansion.gains.render(size), expansion.display(size, 3.0)]
    for render in (*renders, *(exposure.render(size) for exposure in expansion.exposures)):
        spans = [slice(top, top + 7) for top in range(0, HEIGHT, 7)]
        strips = torch.cat([render(photo[rows].clone(), rows) for rows in spans])
        torch.testing.assert_close(strips, render(photo.clone(), slice(None)), rtol=0.01, atol=0)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 3), (700, 500)])
def test_a_field_keeps_flat_maps_flat_at_any_size(size):
    pixels = Field(torch.full((3, 64, 64), 2.0), size).pixels(slice(None))
    torch.testing.assert_close(pixels, torch.full((*size[::-1], 3), 2.0))


def test_a_field_has_no_creases_and_stays_in_place():
    maps = torch.zeros(1, 9, 9)
    maps[0, 4, 2] = 1
    bump = Field(maps, (189, 189)).planes(slice(None), torch.arange(189))[0]
    assert divmod(int(bump.argmax()), 189) == (94, 52)
    # Straight lines between the cells would bend by 2 / 21 at the peak.
    assert max(bump.diff(n=2, dim=dim).abs().max() for dim in (0, 1)) < 0.005


@pytest.mark.parametrize("size", [(1, 1), (1, 700), (700, 2), (65, 63)])
@pytest.mark.parametrize("value", [0.0, 0.5, 1.0])
def test_any_flat_photo_gives_finite_light(mapper, size, value):
    photo = torch.full((*size, 3), value)
    for result in (scene_of(mapper, photo), display_of(mapper, photo)):
        assert result.shape == photo.shape
        assert result.isfinite().all()
        assert (result == 0).all() == (value == 0)


def test_wide_gamut_colours_stay_negative(mapper):
    photo = photograph(lamp())
    photo[150:, :40] = torch.tensor([1.22, -0.04, -0.02])
    for result in (scene_of(mapper, photo), display_of(mapper, photo)):
        assert torch.equal(result.sign(), photo.sign())


def test_the_working_size_is_bounded_and_never_enlarges(mapper):
    assert mapper.working_size(40_000, 3_000) == mapper.working_size(4_000, 3_000)
    assert mapper.working_size(30, 20) == (30, 20)


def test_weights_of_another_model_are_refused(tmp_path):
    save_weights(torch.nn.Linear(2, 2), tmp_path / "other.safetensors", {})
    with pytest.raises(WeightsError, match="another model than the inverse tone mapper"):
        InverseToneMapper.load(path=tmp_path / "other.safetensors")


def test_no_tensor_is_made_on_another_device(mapper):
    photo = photograph(lamp())
    expected = scene_of(mapper, photo)
    with torch.device("meta"):
        expansion = mapper(photo)
        assert whole(lambda size: expansion.display(size, 3.0), photo).isfinite().all()
        torch.testing.assert_close(whole(expansion.gains.render, photo), expected)
