"""Reading the authors' checkpoint, or plain Stable Diffusion's, without running code from it."""

import pickle
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from models.errors import WeightsError
from models.tonemap.sd15.names import original_name, original_shape
from models.tonemap.sd15.networks import TOKENS, Networks, Shape
from models.tonemap.sd15.prompts import clip_layout, embed_prompts
from models.tonemap.sd15.schedule import ALPHA_BAR

CLIP = "cond_stage_model.transformer.text_model."
# Constants that follow from the model's definition, and may be left out.
DERIVED = {
    "betas",
    "alphas_cumprod",
    "alphas_cumprod_prev",
    "sqrt_alphas_cumprod",
    "sqrt_one_minus_alphas_cumprod",
    "log_one_minus_alphas_cumprod",
    "sqrt_recip_alphas_cumprod",
    "sqrt_recipm1_alphas_cumprod",
    "posterior_variance",
    "posterior_log_variance_clipped",
    "posterior_mean_coef1",
    "posterior_mean_coef2",
    "logvar",
}
# Very old Lightning files use this class as a dictionary key.
LIGHTNING_CALLBACK = "pytorch_lightning.callbacks.model_checkpoint.ModelCheckpoint"

State = Mapping[str, Tensor]


class _Inert:
    pass


def read_tensors(path: Path) -> dict[str, Tensor]:
    """From a Lightning checkpoint, a bare dictionary or safetensors, whatever the file's name."""
    with path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
        try:
            if is_safetensors:
                return load_file(path)
            with torch.serialization.safe_globals([(_Inert, LIGHTNING_CALLBACK)]):
                # Mapped, so that gigabytes of optimiser state are never read.
                stored = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        # An unpickler fed the wrong bytes can raise nearly anything.
        except Exception as error:
            raise WeightsError(f"{path} {_unreadable(error)}.") from error
    if isinstance(stored, dict):
        stored = stored.get("state_dict", stored)
    if not isinstance(stored, dict) or not all(
        isinstance(name, str) and isinstance(value, Tensor) for name, value in stored.items()
    ):
        raise WeightsError(f"{path} holds neither named tensors nor a state_dict of them.")
    return stored


def read_embeddings(path: Path) -> Tensor:
    """Ready-made prompts: tensors `unconditional` and `conditional`, (77, width) each."""
    stored = read_tensors(path)
    prompts = [
        stored[name].squeeze(0) for name in ("unconditional", "conditional") if name in stored
    ]
    if len(prompts) != 2 or prompts[0].shape != prompts[1].shape:
        raise WeightsError(
            f"{path} must hold the tensors `conditional` and `unconditional`, of one shape."
        )
    return torch.stack(prompts).float()


def convert(state: State, embeddings: Tensor | None = None, tile: int = Shape.tile) -> Networks:
    """The authors' model. Every tensor that it needs must be there."""
    shape = _shape_of(state, tile)
    if not any(name.startswith(("control_model.", "my_encoder.")) for name in state):
        raise WeightsError(
            "The checkpoint is plain Stable Diffusion: it has no control_model or my_encoder."
        )
    return _assemble(state, embeddings, shape, ("unet", "control", "vae", "auxiliary"))


def convert_base(state: State, embeddings: Tensor | None, tile: int) -> Networks:
    """Plain Stable Diffusion 1.5. The control branch and auxiliary encoder get no weights."""
    return _assemble(state, embeddings, _shape_of(state, tile), ("unet", "vae"))


def unneeded(state: State, networks: Networks) -> list[str]:
    """What `networks` left behind in its checkpoint, such as EMA copies."""
    known = DERIVED | {original_name(name) for name, _ in networks.named_parameters()}
    return [name for name in state if name not in known and not name.startswith(CLIP)]


def _assemble(
    state: State, embeddings: Tensor | None, shape: Shape, parts: tuple[str, ...]
) -> Networks:
    networks = Networks.without_weights(shape)
    ours = {name: x.shape for name, x in networks.named_parameters() if name.startswith(parts)}
    layout = {original_name(name): original_shape(name, tuple(ours[name])) for name in ours}
    clip = {CLIP + name: size for name, size in clip_layout(shape.context_width).items()}
    if embeddings is not None:
        _check(state, layout)
    elif any(name in state for name in clip):
        _check(state, layout | clip)
        embeddings = embed_prompts({name.removeprefix(CLIP): state[name].float() for name in clip})
    else:
        raise WeightsError(
            "The checkpoint has no text encoder. Give the prompts' embeddings with --embeddings."
        )
    if embeddings.shape != networks.prompts.shape or not embeddings.isfinite().all():
        raise WeightsError(
            f"Each prompt's embedding must be {TOKENS} x {shape.context_width} finite numbers; "
            f"these have the shape {tuple(embeddings.shape[1:])}."
        )
    # Copied, since safetensors refuses tensors that share their memory.
    tensors = {
        name: state[original_name(name)].to(torch.float32, copy=True).reshape(size)
        for name, size in ours.items()
    }
    networks.load_state_dict({**tensors, "prompts": embeddings}, assign=True, strict=False)
    return networks


def _shape_of(state: State, tile: int) -> Shape:
    try:
        width, context_width = state[
            "model.diffusion_model.input_blocks.1.1.transformer_blocks.0.attn2.to_k.weight"
        ].shape
        (codec_width,) = state["first_stage_model.encoder.conv_in.bias"].shape
        if any(channels == 0 or channels % 32 for channels in (width, codec_width)):
            raise ValueError("The norm layers have 32 groups.")
    except (KeyError, ValueError):
        raise WeightsError(
            "The checkpoint is of another model: it has no Stable Diffusion 1.5 U-Net and VAE "
            "under model.diffusion_model and first_stage_model."
        ) from None
    return Shape(width, context_width, codec_width, tile)


def _check(state: State, layout: Mapping[str, tuple[int, ...]]) -> None:
    present = [name for name in layout if name in state]
    faults = {
        "missing": [name for name in layout if name not in state],
        "of the wrong shape": [
            f"{name} is {tuple(state[name].shape)}, not {layout[name]}"
            for name in present
            if state[name].shape != layout[name]
        ],
        "not finite": [name for name in present if not state[name].isfinite().all()],
    }
    found = [f"{len(names)} {fault} ({some(names)})" for fault, names in faults.items() if names]
    if found:
        raise WeightsError(f"The checkpoint's tensors do not fit the model: {'; '.join(found)}.")
    levels = state.get("alphas_cumprod", ALPHA_BAR).float()
    if levels.shape != ALPHA_BAR.shape or not torch.allclose(levels, ALPHA_BAR, rtol=0.01):
        raise WeightsError("The checkpoint's noise schedule is not Stable Diffusion 1.5's.")


def some(names: list[str]) -> str:
    return ", ".join(names[:3] + ["..."] * (len(names) > 3))


def _unreadable(error: Exception) -> str:
    # Torch's own message advises loading the file unsafely, so only the name is passed on.
    named = re.search(r"GLOBAL (\S+)", str(error))
    if isinstance(error, pickle.UnpicklingError) and named:
        return f"holds more than weights: loading it would run {named[1]}"
    return "is not a safetensors file or a checkpoint of PyTorch 1.6 or later, or is cut off"
