"""The two prompts' embeddings. They are made once, at import, so serving needs no text encoder."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, linear, scaled_dot_product_attention

from models.tonemap.sd15.networks import TOKENS

START, COMMA, END = 49406, 267, 49407
# The empty prompt, and ", ".
PROMPTS = ((START, END), (START, COMMA, END))
LAYERS = 12
HEADS = 12


def clip_layout(width: int) -> dict[str, tuple[int, ...]]:
    """The shape of every tensor of CLIP's text model."""
    layout: dict[str, tuple[int, ...]] = {
        "embeddings.token_embedding.weight": (END + 1, width),
        "embeddings.position_embedding.weight": (TOKENS, width),
    }
    layer = {
        **{f"self_attn.{name}_proj": (width, width) for name in ("q", "k", "v", "out")},
        "layer_norm1": (width,),
        "layer_norm2": (width,),
        "mlp.fc1": (4 * width, width),
        "mlp.fc2": (width, 4 * width),
    }
    parts = {f"encoder.layers.{i}.{name}": layer[name] for i in range(LAYERS) for name in layer}
    for name, shape in {**parts, "final_layer_norm": (width,)}.items():
        layout |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return layout


def embed_prompts(clip: Mapping[str, Tensor]) -> Tensor:
    """The last hidden state of CLIP's text model (Radford et al. 2021), with no padding mask."""

    def dense(name: str, x: Tensor) -> Tensor:
        return linear(x, clip[f"{name}.weight"], clip[f"{name}.bias"])

    def norm(name: str, x: Tensor) -> Tensor:
        return layer_norm(x, x.shape[-1:], clip[f"{name}.weight"], clip[f"{name}.bias"])

    tokens = torch.tensor([prompt + (END,) * (TOKENS - len(prompt)) for prompt in PROMPTS])
    h = clip["embeddings.token_embedding.weight"][tokens]
    h = h + clip["embeddings.position_embedding.weight"]
    for layer in (f"encoder.layers.{index}" for index in range(LAYERS)):
        x = norm(f"{layer}.layer_norm1", h)
        q, k, v = (
            dense(f"{layer}.self_attn.{name}_proj", x)
            .view(*tokens.shape, HEADS, -1)
            .transpose(1, 2)
            for name in "qkv"
        )
        attended = scaled_dot_product_attention(q, k, v, is_causal=True)
        h = h + dense(f"{layer}.self_attn.out_proj", attended.transpose(1, 2).flatten(2))
        x = dense(f"{layer}.mlp.fc1", norm(f"{layer}.layer_norm2", h))
        h = h + dense(f"{layer}.mlp.fc2", x * torch.sigmoid(1.702 * x))
    return norm("final_layer_norm", h)
