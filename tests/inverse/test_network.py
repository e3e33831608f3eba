import pytest
import torch

from models.inverse import InverseToneMapper
from models.inverse.blocks import CrossModelAttention, ExposureAdaptiveBlock, SwinBlock
from models.inverse.network import Architecture, StackNetwork
from models.inverse.parameters import PARAMETERS
from models.inverse.response import ResponseReader, level_light
from models.inverse.stack import look_up, tabulate
from models.inverse.statistics import KINDS
from tests.inverse.pictures import lamp, photograph, scene_of


def scrambled(module, deviation=0.3):
    torch.manual_seed(0)
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=deviation)
    return module.eval()


def reach(block, row, column):
    """Which places of the input one place of the output depends on."""
    features = torch.randn(1, 16, 8, 8, requires_grad=True)
    scrambled(block)(features)[0, 0, row, column].backward()
    return features.grad.abs().sum(1)[0] > 1e-20


@pytest.mark.parametrize(
    ("shifted", "place", "window"),
    [(False, 3, slice(0, 4)), (True, 3, slice(2, 6)), (True, 0, slice(0, 2))],
)
def test_swin_attends_within_its_window_and_not_round_the_border(shifted, place, window):
    expected = torch.zeros(8, 8, dtype=torch.bool)
    expected[window, window] = True
    assert torch.equal(reach(SwinBlock(16, 8, 4, shifted=shifted), place, place), expected)


def test_the_adaptive_block_follows_the_distribution():
    block, features = scrambled(ExposureAdaptiveBlock(4, 3)), torch.randn(1, 4, 5, 5)
    assert not torch.allclose(block(features, torch.zeros(1, 3)), block(features, torch.ones(1, 3)))


def test_cross_attention_sees_all_of_the_other_model():
    other = torch.randn(1, 8, 4, 4, requires_grad=True)
    scrambled(CrossModelAttention(16, 8))(torch.randn(1, 16, 4, 4), other)[0, 0, 0, 0].backward()
    assert other.grad.abs().sum(1).all()


def test_any_reader_gives_a_rising_curve_through_mid_grey():
    curve = scrambled(ResponseReader(16))(torch.randn(20, KINDS, len(PARAMETERS.levels)))
    assert curve.abs().max() > 1
    assert ((curve + level_light("cpu").log2()).diff() > 0).all()
    assert look_up(tabulate(curve), torch.full((20, 3, 1, 1), 0.18**0.5)).abs().max() < 0.03


@pytest.mark.parametrize("width", [4, 24])
def test_an_untrained_network_of_any_width_decodes_plainly(width):
    mapper = InverseToneMapper(StackNetwork(Architecture(width)).eval(), "untrained")
    photo = photograph(lamp())
    torch.testing.assert_close(
        scene_of(mapper, photo), photo, rtol=0, atol=0.002
    )  # Bands are smoothed.
