import pytest
import torch

from models.errors import WeightsError
from models.tonemap.compact.backbone import CompactBackbone
from models.weights import WEIGHTS

GOOD = (WEIGHTS / "compact.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "missing"),
        (b"", "damaged"),
        (GOOD[:-100], "damaged"),
        (GOOD[:-1] + bytes([GOOD[-1] ^ 1]), "checksum"),
        ((WEIGHTS / "inverse.safetensors").read_bytes(), "another model"),
    ],
    ids=["missing", "empty", "cut off", "one bit flipped", "another model"],
)
def test_bad_weights_are_an_error(tmp_path, data, cause):
    path = tmp_path / "weights.safetensors"
    if data is not None:
        path.write_bytes(data)
    with pytest.raises(WeightsError, match=cause):
        CompactBackbone(torch.device("cpu"), path)


def test_each_bundled_model_is_small_and_has_a_card():
    bundled = list(WEIGHTS.glob("*.safetensors"))
    assert len(bundled) == 3
    for path in bundled:
        assert path.stat().st_size <= 16e6
        assert path.with_suffix(".md").exists()
