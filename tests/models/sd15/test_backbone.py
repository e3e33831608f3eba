import copy
import subprocess
import sys
from itertools import pairwise

import pytest
import torch

from models.tonemap.backbone import Conditions
from models.tonemap.mapper import Controls, ToneMapper
from models.tonemap.sd15.backbone import Sd15Backbone
from models.tonemap.sd15.last_step import last_step
from models.tonemap.sd15.schedule import ddim_steps
from tests.models.sd15.reference import error


@pytest.fixture
def backbone(tiny):
    return Sd15Backbone(tiny, "test", exact=True)


def random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


def test_twenty_steps_are_the_papers():
    assert [step.t for step in ddim_steps(20)] == list(range(951, 0, -50))


def test_any_number_of_steps_descends_from_the_same_noise():
    for count in range(1, 51):
        steps = ddim_steps(count)
        assert (len(steps), steps[0].t) == (count, 951)
        assert all(a.t > b.t > 0 and a.next_alpha == b.alpha for a, b in pairwise(steps))


@pytest.mark.parametrize(
    ("size", "working"),
    [((6000, 4000), (1440, 960)), ((500, 300), (500, 300)), ((40_000, 4), (3840, 1))],
)
def test_the_working_size_is_bounded_and_never_an_enlargement(backbone, size, working):
    assert backbone.working_size(*size) == working


def test_a_tile_comes_out_the_same_in_a_batch_as_alone(backbone):
    tiles, z = Conditions(*random(3, 3, 1, 64, 64)), random(3, 4, 8, 8)
    step = backbone.schedule(20)[5]
    together = backbone.denoiser(tiles).predict_clean(z, step)
    alone = backbone.denoiser(Conditions(*(x[1:2] for x in tiles))).predict_clean(z[1:2], step)
    assert error(together[1:2], alone) < 5e-5


@pytest.mark.parametrize(("height", "width"), [(64, 80), (80, 64), (20, 30), (1, 1)])
def test_images_of_a_tiles_side_or_less_keep_their_size_and_edges(backbone, height, width):
    conditions = backbone.conditions(random(1, 3, height, width))
    draft = ToneMapper(backbone).draft(conditions, Controls(steps=1), lambda _: None)
    assert draft.shape == (1, 3, height, width)
    assert min(draft[..., -1, :].mean(), draft[..., -1].mean()) > 0.1


@pytest.mark.parametrize("level", [0.0, 0.18, -1.0])
def test_a_flat_scene_gives_finite_hints_and_pictures(backbone, level):
    scene = torch.full((1, 3, 12, 16), level)
    assert all(x.isfinite().all() for x in backbone.conditions(scene))
    assert last_step(random(1, 3, 12, 16), scene, smooth=True).isfinite().all()


@pytest.mark.slow
def test_half_precision_stays_close_to_single(tiny):
    def decoded(networks):
        backbone = Sd15Backbone(networks, "test", exact=False)
        denoiser, step = backbone.denoiser(Conditions(*random(3, 1, 1, 64, 64))), ddim_steps(20)[0]
        image = denoiser.decode(denoiser.predict_clean(random(1, 4, 8, 8), step))
        return denoiser.encode(image, step)

    half = decoded(copy.deepcopy(tiny).half())
    assert half.dtype == torch.float32
    assert error(half, decoded(tiny)) < 0.03


def test_an_overflow_is_an_error_and_not_a_picture(backbone):
    with pytest.raises(FloatingPointError, match="overflowed"):
        backbone.display(torch.full((1, 3, 2, 2), torch.inf))


def test_the_pipeline_imports_this_model_only_when_asked():
    check = "import sys, pipeline.core; sys.exit('models.tonemap.sd15' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
