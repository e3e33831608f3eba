"""The model's networks: diffusers' Stable Diffusion 1.5 parts, and the paper's additions."""

from dataclasses import dataclass

import torch
from diffusers import AutoencoderKL, ControlNetModel, UNet2DConditionModel
from diffusers.models.autoencoders.vae import Encoder
from diffusers.models.controlnets.controlnet import ControlNetConditioningEmbedding
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor, nn

from models.tonemap.sd15.schedule import TIMESTEPS

LATENT_CHANNELS = 4
LATENT_SCALE = 0.18215
PIXELS_PER_LATENT = 8
# The U-Net halves a latent three times.
TILE_MULTIPLE = 64
TOKENS = 77


@dataclass(frozen=True)
class Shape:
    """The defaults are the published model's. `tile` is the side of its training crops."""

    width: int = 320
    context_width: int = 768
    codec_width: int = 128
    tile: int = 640


class ControlBranch(nn.Module):
    """A ControlNet on the MSCN hint, which the luma hint joins after the first downsampling."""

    def __init__(self, unet: UNet2DConditionModel) -> None:
        super().__init__()
        width = unet.conv_in.out_channels
        self.net = ControlNetModel.from_unet(unet, load_weights_from_unet=False)
        self.luma_embedding = ControlNetConditioningEmbedding(width)
        self.luma_embedding.conv_in.stride = (2, 2)
        self.luma_join = ResnetBlock2D(
            in_channels=2 * width, out_channels=width, temb_channels=4 * width, eps=1e-5
        )

    def embed(self, mscn_hint: Tensor, luma_hint: Tensor) -> tuple[Tensor, Tensor]:
        """Features of two (N, 1, h, w) hints, which are the same at every step."""
        return (
            self.net.controlnet_cond_embedding(mscn_hint.expand(-1, 3, -1, -1)),
            self.luma_embedding(luma_hint.expand(-1, 3, -1, -1)),
        )


class AuxiliaryEncoder(nn.Module):
    """E(image, t), which takes a refined image straight to a scaled latent."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.net = Encoder(
            in_channels=4,
            out_channels=LATENT_CHANNELS,
            down_block_types=("DownEncoderBlock2D",) * len(widths),
            block_out_channels=widths,
            double_z=False,
        )
        self.net.conv_act = nn.Sigmoid()
        # The VAE pads only on the right and below; this encoder pads all round.
        for block in self.net.down_blocks[:-1]:
            block.downsamplers[0].padding = 1
            block.downsamplers[0].conv.padding = (1, 1)

    def forward(self, image: Tensor, t: Tensor) -> Tensor:
        time = (t / TIMESTEPS).to(image.dtype).view(-1, 1, 1, 1).expand_as(image[:, :1])
        latent: Tensor = self.net(torch.cat([image, time], dim=1))
        return latent


class Networks(nn.Module):
    """Everything that is stored. `prompts` embeds the empty prompt, then the conditional one."""

    prompts: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        widths, codec_widths = (
            tuple(first * factor for factor in (1, 2, 4, 4))
            for first in (shape.width, shape.codec_width)
        )
        self.shape = shape
        self.unet = UNet2DConditionModel(
            block_out_channels=widths, cross_attention_dim=shape.context_width
        )
        self.control = ControlBranch(self.unet)
        self.vae = AutoencoderKL(
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            block_out_channels=codec_widths,
            layers_per_block=2,
            latent_channels=LATENT_CHANNELS,
        )
        self.auxiliary = AuxiliaryEncoder(codec_widths)
        self.register_buffer("prompts", torch.zeros(2, TOKENS, shape.context_width))

    @classmethod
    def without_weights(cls, shape: Shape) -> "Networks":
        """On the meta device: random weights for 1.3 billion parameters would be time wasted."""
        with torch.device("meta"):
            return cls(shape).eval()

    @property
    def dtype(self) -> torch.dtype:
        return self.prompts.dtype

    def decode(self, latent: Tensor) -> Tensor:
        """D(z), from -1 to 1 and unclipped, in float32 whatever the weights' precision."""
        image: Tensor = self.vae.decode((latent / LATENT_SCALE).to(self.dtype)).sample
        return image.float()
