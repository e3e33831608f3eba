from dataclasses import asdict, replace

import pytest
import torch

from models.errors import WeightsError
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.compact.network import DualControlNetwork, Shape
from models.tonemap.parameters import PARAMETERS
from models.weights import WEIGHTS, read_weights, save_weights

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


def test_weights_without_a_finisher_get_the_bundled_one(tmp_path):
    network, path = DualControlNetwork(Shape(widths=(4, 8))), tmp_path / "narrow.safetensors"
    del network.finisher
    save_weights(network, path, asdict(network.shape))
    expected = read_weights(WEIGHTS / "compact.safetensors").tensors | network.state_dict()
    loaded = CompactBackbone(torch.device("cpu"), path).network.state_dict()
    assert all(tensor.equal(expected[name]) for name, tensor in loaded.items())


def test_a_changed_constant_changes_the_version(pipeline, monkeypatch):
    changed = replace(PARAMETERS, fit=replace(PARAMETERS.fit, bins=25))
    monkeypatch.setattr("models.tonemap.compact.backbone.P", changed)
    assert CompactBackbone(torch.device("cpu")).version != pipeline.tone_mapper.version


def test_each_bundled_model_is_small_and_has_a_card():
    bundled = list(WEIGHTS.glob("*.safetensors"))
    assert len(bundled) == 3
    for path in bundled:
        assert path.stat().st_size <= 16e6
        assert path.with_suffix(".md").exists()
