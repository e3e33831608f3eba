import numpy as np
import pytest
from PIL import Image

from evaluation.tonemap_scores import reversals, score
from imaging.reading import read

CHECK_VALUES = {
    "mttamwest": (0.88265, 0.90037, 0.41540, 3.036, 38.2, 0),
    "tree": (0.93785, 0.87921, 0.78503, 3.014, 33.0, 0.483),
    "desk": (0.90220, 0.84157, 0.62214, 3.767, 35.4, 0.188),
}
TOLERANCES = (1e-4, 1e-4, 1e-4, 0.02, 0.05, 1e-3)


@pytest.mark.parametrize("name", CHECK_VALUES)
def test_scores_match_the_reference_programs(shared, name):
    pair = shared / "data" / "metrics" / name
    scene = read(pair.with_suffix(".exr").read_bytes()).light.array()
    scores = score(scene, np.asarray(Image.open(pair.with_suffix(".png"))))
    assert (np.abs(np.subtract(scores[:6], CHECK_VALUES[name])) <= TOLERANCES).all(), scores


def test_a_negative_is_all_reversals_and_a_positive_none():
    ramp = np.tile(np.linspace(0, 255, 300), (8, 1))
    assert reversals(2 ** (ramp / 20), ramp) == 0
    assert reversals(2 ** (ramp / 20), 255 - ramp) == 100
