"""Pretrained trunks. `python -m training.pretrained` makes the bundled scene reader from one."""

from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from evaluation.reference import DATA
from models.scene_reader import BUNDLED, SceneReader
from models.weights import save_weights

SCENE_READER = "timm/mobilenetv3_large_100.ra_in1k"


def packed(model: str, data: Path = DATA) -> Path:
    """Where `training.pack` puts the layers of a model that training uses."""
    return data / "pretrained" / f"{model}.safetensors"


def download(model: str) -> dict[str, Tensor]:
    own = packed(model)
    return load_file(own if own.exists() else hf_hub_download(model, "model.safetensors"))


def folded(tensors: dict[str, Tensor], convolution: str, norm: str) -> dict[str, Tensor]:
    """The state of one convolution that does the work of it and its batch normalisation."""
    scale = tensors[f"{norm}.weight"] / (tensors[f"{norm}.running_var"] + 1e-5).sqrt()
    return {
        "weight": tensors[f"{convolution}.weight"] * scale[:, None, None, None],
        "bias": tensors[f"{norm}.bias"] - scale * tensors[f"{norm}.running_mean"],
    }


def convert_scene_reader(tensors: dict[str, Tensor]) -> SceneReader:
    reader = SceneReader()
    reader.stem.load_state_dict(folded(tensors, "conv_stem", "bn1"))
    reader.last.load_state_dict(folded(tensors, "blocks.6.0.conv", "blocks.6.0.bn1"))
    names = sorted(name.partition(".conv_dw")[0] for name in tensors if ".conv_dw" in name)
    for block, name in zip(reader.blocks, names, strict=True):
        layers = [("expand", "conv_pw"), ("filter", "conv_dw"), ("project", "conv_pwl")]
        if not block.expand:
            layers = [("filter", "conv_dw"), ("project", "conv_pw")]
        for number, (ours, theirs) in enumerate(layers, 1):
            state = folded(tensors, f"{name}.{theirs}", f"{name}.bn{number}")
            block.get_submodule(ours).load_state_dict(state)
        for ours, theirs in (("gate.0", "conv_reduce"), ("gate.2", "conv_expand")):
            if block.gate:
                state = {x: tensors[f"{name}.se.{theirs}.{x}"] for x in ("weight", "bias")}
                block.get_submodule(ours).load_state_dict(state)
    return reader


if __name__ == "__main__":
    save_weights(convert_scene_reader(download(SCENE_READER)).half(), BUNDLED, {})
