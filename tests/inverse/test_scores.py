import numpy as np
import pytest
import torch

from benchmarks.inverse.__main__ import evaluate
from evaluation.inverse_scores import CAMERAS, WHITE, pu21, score
from tests.inverse.pictures import lamp


def test_pu21_has_its_published_value_at_100_nits():
    assert pu21(torch.tensor(100 / WHITE)) == pytest.approx(256.3839, abs=0.01)


def test_only_errors_that_a_scale_cannot_explain_count():
    shot = CAMERAS["contrasty"].photograph(lamp(peak=8).numpy(), np.random.default_rng(0))
    estimate = 3 * torch.from_numpy(shot.truth)
    assert score(estimate, shot).pu21_psnr > 80
    estimate[shot.codes.max(-1) >= 250] /= 2
    assert score(estimate, shot).clipped_error == pytest.approx(1, abs=0.01)


@pytest.mark.slow
def test_plain_decoding_scores_its_reference_values(shared):
    results = evaluate({"plain": lambda photo: photo}, "hdr-scenes")["plain"]
    means = np.array([np.mean(scores, 0) for scores in results.values()])
    assert means[:, 0] == pytest.approx([32.04, 21.98, 20.71], abs=0.01)
    assert means[:, 1].mean() == pytest.approx(0.939, abs=0.002)
