"""The meta device stands for an accelerator that loads the models and cannot run them."""

import pytest
import torch

from models.errors import DeviceError
from pipeline.core import Pipeline


def test_an_accelerator_that_fails_is_passed_over_with_the_cause(monkeypatch, caplog):
    monkeypatch.setattr("pipeline.core.best_device", lambda: torch.device("meta"))
    assert Pipeline.load().device == "cpu"
    assert "do not run on meta (" in caplog.text


@pytest.mark.parametrize("device", ["meta", "abacus"])
def test_a_named_device_that_fails_is_an_error(device):
    with pytest.raises(DeviceError, match=f"do not run on {device}"):
        Pipeline.load(device=device)
