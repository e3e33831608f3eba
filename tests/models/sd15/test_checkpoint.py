import sys
import types
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from models.errors import WeightsError
from models.tonemap.sd15.checkpoint import (
    CLIP,
    LIGHTNING_CALLBACK,
    convert,
    read_embeddings,
    read_tensors,
)
from models.tonemap.sd15.prompts import clip_layout, embed_prompts
from tests.models.sd15.reference import TINY, filled

SMALL = {"model.weight": torch.arange(6.0)}
WEIGHT = "control_model.input_blocks.4.0.in_layers.2.weight"


def lightning(state, **more):
    return {"state_dict": state, "optimizer_states": [{"state": {}}], "epoch": 199, **more}


@pytest.mark.parametrize(
    "save",
    [
        lambda path: torch.save(lightning(SMALL), path),
        lambda path: torch.save(SMALL, path),
        lambda path: save_file(SMALL, path),
    ],
    ids=["lightning", "bare", "safetensors"],
)
def test_every_container_is_read_whatever_its_name(save, tmp_path):
    save(tmp_path / "last.ckpt")
    assert read_tensors(tmp_path / "last.ckpt")["model.weight"].tolist() == [0, 1, 2, 3, 4, 5]


def test_the_format_that_torch_cannot_read_safely_is_refused_by_its_age(tmp_path):
    torch.save(SMALL, tmp_path / "last.ckpt", _use_new_zipfile_serialization=False)
    with pytest.raises(WeightsError, match=r"PyTorch 1\.6 or later"):
        read_tensors(tmp_path / "last.ckpt")


def test_an_old_lightning_file_is_read_without_lightning(tmp_path, monkeypatch):
    module, name = LIGHTNING_CALLBACK.rsplit(".", 1)
    callback = type(name, (), {"__module__": module})
    with monkeypatch.context() as installed:
        for package in ("pytorch_lightning", module):
            installed.setitem(sys.modules, package, types.SimpleNamespace(**{name: callback}))
        torch.save(lightning(SMALL, callbacks={callback: {"score": 1}}), tmp_path / "last.ckpt")
    assert read_tensors(tmp_path / "last.ckpt").keys() == SMALL.keys()


def test_code_in_a_checkpoint_is_named_and_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save(lightning(SMALL, extra=Touch()), tmp_path / "last.ckpt")
    with pytest.raises(WeightsError, match="holds more than weights"):
        read_tensors(tmp_path / "last.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>", b"\xff\xd8\xff\xe0" * 9])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "last.ckpt").write_bytes(content)
    with pytest.raises(WeightsError, match="not a safetensors file or a checkpoint"):
        read_tensors(tmp_path / "last.ckpt")


@pytest.mark.parametrize("save", [torch.save, save_file])
def test_a_cut_off_download_is_refused(save, tmp_path):
    path = tmp_path / "last.ckpt"
    save(SMALL, path)
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(WeightsError, match="cut off"):
        read_tensors(path)


@pytest.mark.parametrize("stored", [torch.ones(2), {"state_dict": [1]}, {"epoch": 3}])
def test_a_file_without_named_tensors_is_refused(stored, tmp_path):
    torch.save(stored, tmp_path / "last.ckpt")
    with pytest.raises(WeightsError, match="neither named tensors"):
        read_tensors(tmp_path / "last.ckpt")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({WEIGHT: None}, f"1 missing .{WEIGHT}"),
        ({WEIGHT: torch.ones(2)}, r"wrong shape .* is \(2,\), not \(32, 64, 3, 3\)"),
        ({WEIGHT: torch.full((32, 64, 3, 3), torch.nan)}, "1 not finite"),
        ({"alphas_cumprod": torch.linspace(1, 0, 1000)}, "noise schedule"),
        ({"first_stage_model.encoder.conv_in.bias": None}, "another model"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(change, message, tiny_state, tiny_prompts):
    state = {name: x for name, x in (tiny_state | change).items() if x is not None}
    with pytest.raises(WeightsError, match=message):
        convert(state, tiny_prompts)


def test_plain_stable_diffusion_is_told_apart(tiny_state, tiny_prompts):
    plain = {name: x for name, x in tiny_state.items() if name.startswith(("model.", "first_"))}
    with pytest.raises(WeightsError, match="plain Stable Diffusion"):
        convert(plain, tiny_prompts)


def test_prompts_come_from_the_text_encoder_unless_they_are_given(tiny_state, tiny_prompts):
    clip = {name: filled(name, shape) for name, shape in clip_layout(TINY.context_width).items()}
    state = tiny_state | {CLIP + name: x for name, x in clip.items()}
    assert torch.equal(convert(state).prompts, embed_prompts(clip))
    assert torch.equal(convert(state, tiny_prompts).prompts, tiny_prompts)


def test_prompts_are_needed_and_must_fit(tiny_state, tiny_prompts):
    with pytest.raises(WeightsError, match="--embeddings"):
        convert(tiny_state)
    with pytest.raises(WeightsError, match="must be 77 x 24"):
        convert(tiny_state, tiny_prompts[:, :5])


def test_an_embeddings_file_needs_both_prompts(tmp_path):
    save_file({"conditional": torch.ones(77, 24)}, tmp_path / "prompts")
    with pytest.raises(WeightsError, match="`conditional` and `unconditional`"):
        read_embeddings(tmp_path / "prompts")
