import numpy as np
import pytest
import torch

from evaluation.cameras import decoded
from evaluation.gain_maps import MapSums, phone_photos
from evaluation.inverse_scores import CAMERAS, score, shots
from evaluation.pu21 import WHITE, pu21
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
    scores = [
        score(torch.from_numpy(decoded(x.codes)), x) for *_, x in shots("hdr-scenes", CAMERAS)
    ]
    means = np.reshape(scores, (-1, len(CAMERAS), 2)).mean(0)
    assert means[:, 0] == pytest.approx([32.04, 21.98, 20.71], abs=0.01)
    assert means[:, 1].mean() == pytest.approx(0.939, abs=0.002)


def test_map_scores_ignore_an_offset_and_count_only_real_lifts():
    phones = torch.tensor([[1.0] * 6 + [1.5] * 2 + [3.0] * 2])
    ours = torch.tensor([[0.1] * 8 + [1.1] * 2])
    luminance = torch.tensor([[0.01] * 4 + [0.5] * 6])
    assert MapSums.of(ours, phones, luminance).scores() == pytest.approx((0.3, 0.5, 0.1))


def test_no_source_of_phone_photos_is_in_two_folds(tmp_path):
    rows = [f"{n}.jpg\trepository {n % 7}" for n in range(30)]
    (tmp_path / "manifest.tsv").write_text("\n".join(["file\trepo", *rows]))
    pairs = {(photo.source, photo.fold) for photo in phone_photos(tmp_path)}
    assert len(pairs) == 7 and len({fold for _, fold in pairs}) == 4
