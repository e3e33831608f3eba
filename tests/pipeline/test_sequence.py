import numpy as np
import pytest

from pipeline.looks import LookFormat
from pipeline.sequence import MOST_STOPS_A_FRAME, Steadied, key_frames

FORMAT = LookFormat("tonemap", 1, 2, starts_with_level=True)


def steadied(levels, others=None):
    values = np.stack([levels, levels * 0 if others is None else others], 1)
    looks = {run[0]: FORMAT.encode(values[run[0]]) for run in key_frames(len(values))}
    at = Steadied(FORMAT, looks).at
    return np.array([FORMAT.decode(at(place)) for place in range(len(values))]).T


@pytest.mark.parametrize("count", [0, 1, 2, 5, 24])
def test_key_frames_cover_the_sequence(count):
    assert [place for run in key_frames(count) for place in run] == list(range(count))


@pytest.mark.parametrize("direction", [1, -1])
def test_a_fade_keeps_the_exposure_of_its_bright_end(direction):
    levels, _ = steadied(np.linspace(0, -8, 24)[::direction])
    assert levels.min() > -1.3 and levels.max() <= 0


def test_a_cut_is_followed_slowly_and_in_the_end_fully():
    step = np.repeat([0.0, 1.0], 500)
    levels, others = steadied(6 * step, step)
    assert np.abs(np.diff(levels)).max() <= MOST_STOPS_A_FRAME * 1.001
    assert np.abs(np.diff(others)).max() < 0.02
    np.testing.assert_allclose([levels[[0, -1]], others[[0, -1]]], [[0, 6], [0, 1]], atol=0.01)


def test_black_frames_have_no_say():
    black = np.repeat([1.0, 0.0], 12)
    np.testing.assert_allclose(steadied(-100 * black, 50 * black), 0, atol=1e-6)
