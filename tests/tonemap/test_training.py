import numpy as np
import pytest
import torch
from PIL import Image

from models.tonemap.compact.backbone import BUNDLED, CompactBackbone
from models.weights import read_weights
from tests.tonemap.scenes import texture
from training.tonemap import compact
from training.tonemap.__main__ import main


def train(photos, out, *more):
    main(["--photos", str(photos), "--out", str(out), "--steps", "8", "--batch", "2", *more])
    return out


def weights(run, stage):
    return read_weights(run / stage / "compact.safetensors")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(2):
        codes = np.clip(120 + 50 * texture(120, 160, seed), 0, 255)
        Image.fromarray(codes.astype(np.uint8)).save(folder / f"{seed}.png")
    return folder


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    return train(photos, tmp_path_factory.mktemp("run"))


def test_a_run_leaves_a_sheet_and_weights_that_the_service_loads(run):
    assert list((run / "control").glob("sheet-*.png"))
    backbone = CompactBackbone(torch.device("cpu"), run / "control" / "compact.safetensors")
    trained = weights(run, "control").tensors
    assert all(x.equal(trained[name]) for name, x in backbone.network.state_dict().items())


def test_the_generation_branch_stays_frozen_while_the_control_branch_learns(run):
    before, after = (weights(run, stage).tensors for stage in ("generation", "control"))
    changed = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert changed == {"control"}


def test_the_finisher_can_be_trained_alone(photos, tmp_path):
    trained = weights(train(photos, tmp_path, "--only=finisher"), "finisher").tensors
    bundled = read_weights(BUNDLED).tensors
    changed = {name.split(".")[0] for name in trained if not trained[name].equal(bundled[name])}
    assert changed == {"finisher"}
    assert all(tensor.isfinite().all() for tensor in trained.values())


def test_a_stopped_run_resumes_to_the_same_weights(photos, run, tmp_path, monkeypatch):
    forward, calls = compact.Stage.forward, []

    def stopped_once(*arguments):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return forward(*arguments)

    monkeypatch.setattr(compact.Stage, "forward", stopped_once)
    monkeypatch.setattr(compact.Stage, "seconds_between_saves", 0)
    with pytest.raises(KeyboardInterrupt):
        train(photos, tmp_path)
    train(photos, tmp_path)
    assert len(calls) == 7
    assert weights(tmp_path, "control").version == weights(run, "control").version
