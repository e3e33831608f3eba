import pytest
import torch

from benchmarks.inverse import expand
from models.errors import WeightsError
from models.inverse import InverseToneMapper
from models.weights import save_weights
from tests.inverse.pictures import EVERYTHING, HEIGHT, display_of, lamp, photograph, scene_of


def test_strips_join_without_seams_and_leave_the_photo_alone(mapper):
    photo = photograph(lamp())
    before, expansion = photo.clone(), expand(mapper, photo)
    renders = [expansion.scene, lambda *strip: expansion.display(*strip, 3.0)]
    for render in (*renders, *(exposure.render for exposure in expansion.exposures)):
        spans = [slice(top, top + 7) for top in range(0, HEIGHT, 7)]
        strips = torch.cat([render(photo[rows], rows, HEIGHT) for rows in spans])
        torch.testing.assert_close(strips, render(photo, EVERYTHING, HEIGHT), rtol=0.01, atol=0)
    assert torch.equal(photo, before)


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
    with pytest.raises(WeightsError, match="does not hold an inverse tone mapper"):
        InverseToneMapper.load(path=tmp_path / "other.safetensors")


def test_no_tensor_is_made_on_another_device(mapper):
    photo = photograph(lamp())
    expected = scene_of(mapper, photo)
    with torch.device("meta"):
        expansion = mapper(photo)
        assert expansion.display(photo, EVERYTHING, HEIGHT, 3.0).isfinite().all()
        torch.testing.assert_close(expansion.scene(photo, EVERYTHING, HEIGHT), expected)
