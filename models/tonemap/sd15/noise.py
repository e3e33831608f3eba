"""The noise prediction, for all tiles and prompts in one batch and with nothing computed twice.

diffusers' own forward passes have no place for the luma hint, project the text again at every
step, and repeat for each prompt the layers before the first cross-attention. This walks the same
modules without that. Features have one row per tile until they meet the text, and from there one
row per prompt and tile, prompt by prompt.
"""

from collections.abc import Iterable
from typing import Any

import torch
from diffusers.models.attention_processor import Attention
from diffusers.models.transformers.transformer_2d import Transformer2DModel
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from models.tonemap.sd15.networks import Networks

# The U-Net's blocks have these attributes in common, but no base class that declares them.
Block = Any


class Text:
    """Keys and values of (prompts, tokens, width) embeddings, for every cross-attention layer."""

    def __init__(self, networks: Networks, embeddings: Tensor) -> None:
        self.prompts = len(embeddings)
        self.projections = {
            layer: (_heads(layer, layer.to_k(embeddings)), _heads(layer, layer.to_v(embeddings)))
            for layer in networks.modules()
            if isinstance(layer, Attention) and layer.is_cross_attention
        }

    def attend(self, layer: Attention, tokens: Tensor) -> Tensor:
        """Tokens attend to the text one by one, so those of all tiles go as one sequence."""
        queries = _heads(layer, layer.to_q(tokens)).expand(self.prompts, -1, -1, -1)
        attended = scaled_dot_product_attention(queries, *self.projections[layer])
        projected: Tensor = layer.to_out[0](attended.transpose(1, 2).flatten(2))
        return projected


class NoisePass:
    """The networks at latents z and a timestep t, which is one for all tiles or one for each."""

    def __init__(self, networks: Networks, text: Text, z: Tensor, t: Tensor) -> None:
        self.unet, self.control = networks.unet, networks.control
        self.text = text
        self.z = z.to(networks.dtype)
        self.sinusoids = self.unet.time_proj(t).to(networks.dtype)

    def residuals(self, hints: tuple[Tensor, Tensor]) -> list[Tensor]:
        """What the control branch adds to the U-Net's twelve skip connections and its middle."""
        net, (mscn, luma) = self.control.net, hints
        time = net.time_embedding(self.sinusoids)
        features = self._descend(net.down_blocks[:1], [net.conv_in(self.z) + mscn], time)
        joined = torch.cat([features[-1], self._per_prompt(luma)], dim=1)
        joined = self.control.luma_join(joined, time)
        features += self._descend(net.down_blocks[1:], [joined], time)[1:]
        features.append(self._middle(net.mid_block, features[-1], time))
        outputs = [*net.controlnet_down_blocks, net.controlnet_mid_block]
        return [output(h) for output, h in zip(outputs, features, strict=True)]

    def predict(self, residuals: list[Tensor] | None) -> Tensor:
        """(prompts, tiles, 4, h, w) in float32."""
        unet = self.unet
        time = unet.time_embedding(self.sinusoids)
        skips = self._descend(unet.down_blocks, [unet.conv_in(self.z)], time)
        skips.append(self._middle(unet.mid_block, skips[-1], time))
        if residuals is not None:
            skips = [skip + residual for skip, residual in zip(skips, residuals, strict=True)]
        h = skips.pop()
        for block in unet.up_blocks:
            for index in range(len(block.resnets)):
                h = torch.cat([h, self._per_prompt(skips.pop())], dim=1)
                h = self._layer(block, index, h, time)
            for upsampler in block.upsamplers or ():
                h = upsampler(h)
        noise: Tensor = unet.conv_out(unet.conv_act(unet.conv_norm_out(h)))
        return self._by_prompt(noise).float()

    def _descend(
        self, blocks: Iterable[Block], features: list[Tensor], time: Tensor
    ) -> list[Tensor]:
        for block in blocks:
            for index in range(len(block.resnets)):
                features.append(self._layer(block, index, features[-1], time))
            for downsampler in block.downsamplers or ():
                features.append(downsampler(features[-1]))
        return features

    def _middle(self, block: Block, h: Tensor, time: Tensor) -> Tensor:
        middle: Tensor = block.resnets[1](self._layer(block, 0, h, time), time)
        return middle

    def _layer(self, block: Block, index: int, h: Tensor, time: Tensor) -> Tensor:
        h = block.resnets[index](h, time)
        return self._transform(block.attentions[index], h) if hasattr(block, "attentions") else h

    def _transform(self, transformer: Transformer2DModel, h: Tensor) -> Tensor:
        (block,) = transformer.transformer_blocks
        _, channels, height, width = h.shape
        tokens = transformer.proj_in(transformer.norm(h)).flatten(2).mT.contiguous()
        tokens = tokens + block.attn1(block.norm1(tokens))
        tokens = self._by_prompt(tokens).flatten(1, 2)
        tokens = tokens + self.text.attend(block.attn2, block.norm2(tokens))
        tokens = tokens + block.ff(block.norm3(tokens))
        change = transformer.proj_out(tokens.view(-1, height, width, channels).permute(0, 3, 1, 2))
        return (self._by_prompt(h) + self._by_prompt(change)).flatten(0, 1)

    def _by_prompt(self, h: Tensor) -> Tensor:
        """A first axis of prompts, of length 1 while the features are still common to all."""
        return h.reshape(-1, len(self.z), *h.shape[1:])

    def _per_prompt(self, h: Tensor) -> Tensor:
        return self._by_prompt(h).expand(self.text.prompts, -1, -1, -1, -1).flatten(0, 1)


def _heads(layer: Attention, tokens: Tensor) -> Tensor:
    return tokens.view(*tokens.shape[:2], layer.heads, -1).transpose(1, 2)
