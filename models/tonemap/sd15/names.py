"""What the authors' checkpoint, in the layout of latent-diffusion, calls each of our tensors."""

import re
from collections.abc import Callable

Rule = tuple[str, str | Callable[[re.Match[str]], str]]

_RESIDUAL: list[Rule] = [
    (r"(resnets\.\d|luma_join)\.norm1", r"\1.in_layers.0"),
    (r"(resnets\.\d|luma_join)\.conv1", r"\1.in_layers.2"),
    (r"(resnets\.\d|luma_join)\.norm2", r"\1.out_layers.0"),
    (r"(resnets\.\d|luma_join)\.conv2", r"\1.out_layers.3"),
    (r"time_emb_proj", "emb_layers.1"),
    (r"conv_shortcut", "skip_connection"),
]
_UNET: list[Rule] = [
    *_RESIDUAL,
    (r"^time_embedding\.linear_1", "time_embed.0"),
    (r"^time_embedding\.linear_2", "time_embed.2"),
    (r"^conv_in", "input_blocks.0.0"),
    (r"^down_blocks\.(\d)\.resnets\.(\d)", lambda m: f"input_blocks.{_place(m) + 1}.0"),
    (r"^down_blocks\.(\d)\.attentions\.(\d)", lambda m: f"input_blocks.{_place(m) + 1}.1"),
    (
        r"^down_blocks\.(\d)\.downsamplers\.(0)\.conv",
        lambda m: f"input_blocks.{_place(m) + 3}.0.op",
    ),
    (r"^mid_block\.resnets\.0", "middle_block.0"),
    (r"^mid_block\.attentions\.0", "middle_block.1"),
    (r"^mid_block\.resnets\.1", "middle_block.2"),
    (r"^up_blocks\.(\d)\.resnets\.(\d)", lambda m: f"output_blocks.{_place(m)}.0"),
    (r"^up_blocks\.(\d)\.attentions\.(\d)", lambda m: f"output_blocks.{_place(m)}.1"),
    (r"^up_blocks\.0\.upsamplers\.0", "output_blocks.2.1"),
    (r"^up_blocks\.(\d)\.upsamplers\.(0)", lambda m: f"output_blocks.{_place(m) + 2}.2"),
    (r"^conv_norm_out", "out.0"),
    (r"^conv_out", "out.2"),
]
_CONTROL: list[Rule] = [
    (r"^net\.", ""),
    *_UNET,
    # The block that takes in the luma hint comes first here, and moves the stock ones along.
    (r"^input_blocks\.4\.(\d)", lambda m: f"input_blocks.4.{int(m[1]) + 1}"),
    (r"^luma_join", "input_blocks.4.0"),
    (r"^controlnet_cond_embedding", "input_hint_block"),
    (r"^luma_embedding", "input_luma_hint_block"),
    (r"hint_block\.conv_in", "hint_block.0"),
    (r"hint_block\.blocks\.(\d)", lambda m: f"hint_block.{2 * int(m[1]) + 2}"),
    (r"hint_block\.conv_out", "hint_block.14"),
    (r"^controlnet_down_blocks\.(\d+)", r"zero_convs.\1.0"),
    (r"^controlnet_mid_block", "middle_block_out.0"),
]
_VAE: list[Rule] = [
    (r"down_blocks\.(\d)\.resnets", r"down.\1.block"),
    (r"down_blocks\.(\d)\.downsamplers\.0", r"down.\1.downsample"),
    (r"up_blocks\.(\d)\.resnets", lambda m: f"up.{3 - int(m[1])}.block"),
    (r"up_blocks\.(\d)\.upsamplers\.0", lambda m: f"up.{3 - int(m[1])}.upsample"),
    (r"mid_block\.resnets\.(\d)", lambda m: f"mid.block_{int(m[1]) + 1}"),
    (r"mid_block\.attentions\.0", "mid.attn_1"),
    (r"group_norm", "norm"),
    (r"to_([qkv])", r"\1"),
    (r"to_out\.0", "proj_out"),
    (r"conv_shortcut", "nin_shortcut"),
    (r"conv_norm_out", "norm_out"),
]
_AUXILIARY: list[Rule] = [(r"^net\.", ""), *_VAE, (r"downsample\.conv", "downsample.op")]

_PARTS = {
    "unet": ("model.diffusion_model", _UNET),
    "control": ("control_model", _CONTROL),
    "vae": ("first_stage_model", _VAE),
    "auxiliary": ("my_encoder", _AUXILIARY),
}


def original_name(name: str) -> str:
    """For a parameter of `Networks`."""
    part, name = name.split(".", 1)
    prefix, rules = _PARTS[part]
    for pattern, replacement in rules:
        name = re.sub(pattern, replacement, name)
    return f"{prefix}.{name}"


def original_shape(name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The codecs' attention layers are linear here, and 1x1 convolutions there."""
    return (*shape, 1, 1) if name.startswith(("vae.", "auxiliary.")) and len(shape) == 2 else shape


def _place(match: re.Match[str]) -> int:
    """Blocks are numbered straight through there, three to a scale."""
    return 3 * int(match[1]) + int(match[2])
