"""The blocks of the exposure models. Each takes and returns (B, C, H, W) features."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

HEAD_WIDTH = 16


def zeroed[Layer: (nn.Conv2d, nn.Linear)](layer: Layer) -> Layer:
    """A layer that adds nothing until it is trained."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def resize(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, (side, side), mode="bilinear")


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    heads = _heads(query.shape[-1])
    query, key, value = (
        rearrange(x, "... n (h d) -> ... h n d", h=heads) for x in (query, key, value)
    )
    scores = query @ key.transpose(-1, -2) * query.shape[-1] ** -0.5
    weights = (scores if bias is None else scores + bias).softmax(-1)
    seen: Tensor = weights @ value
    return rearrange(seen, "... h n d -> ... n (h d)")


def _heads(width: int) -> int:
    return width // HEAD_WIDTH if width % HEAD_WIDTH == 0 else 1


class SwinBlock(nn.Module):
    """Attention within windows, with a relative position bias (Liu et al. 2021)."""

    offsets: Tensor
    apart: Tensor

    def __init__(self, width: int, side: int, window: int, *, shifted: bool) -> None:
        super().__init__()
        self.side, self.window, self.shift = side, window, window // 2 * shifted
        self.qkv = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.position_bias = nn.Parameter(torch.zeros(_heads(width), (2 * window - 1) ** 2))

        places = torch.cartesian_prod(torch.arange(window), torch.arange(window))
        down, across = (places[:, None] - places + window - 1).unbind(-1)
        self.register_buffer("offsets", down * (2 * window - 1) + across, persistent=False)
        # The shift rolls opposite borders into one window, where they must not see each other.
        wrapped = (torch.arange(side) >= side - self.shift).float()
        region = self._windows((2 * wrapped[:, None] + wrapped)[None, ..., None])[0]
        apart = -100.0 * (region != region.transpose(1, 2))
        self.register_buffer("apart", apart[:, None], persistent=False)

    def _windows(self, x: Tensor) -> Tensor:
        return rearrange(x, "b (y i) (x j) c -> b (y x) (i j) c", i=self.window, j=self.window)

    def forward(self, features: Tensor) -> Tensor:
        x = self._windows(features.permute(0, 2, 3, 1).roll((-self.shift, -self.shift), (1, 2)))
        query, key, value = self.qkv(x).chunk(3, -1)
        x = x + self.project(
            _attend(query, key, value, self.position_bias[:, self.offsets] + self.apart)
        )
        x = x + self.mlp(x)
        x = rearrange(
            x, "b (y x) (i j) c -> b (y i) (x j) c", y=self.side // self.window, i=self.window
        )
        return torch.roll(x, (self.shift, self.shift), (1, 2)).permute(0, 3, 1, 2)


class ExposureAdaptiveBlock(nn.Module):
    """A residual convolution whose channels the photo's luminance distribution scales and shifts.

    So the same white patch can mean a lamp in a dark photo and a wall in a bright one.
    """

    def __init__(self, width: int, distribution_width: int) -> None:
        super().__init__()
        self.convolve = nn.Conv2d(width, width, 3, padding=1)
        self.modulation = zeroed(nn.Linear(distribution_width, 2 * width))

    def forward(self, features: Tensor, distribution: Tensor) -> Tensor:
        scale, shift = self.modulation(distribution)[..., None, None].chunk(2, 1)
        return features + self.convolve(F.relu(torch.addcmul(shift, features, 1 + scale)))  # type: ignore[no-any-return]


class CrossModelAttention(nn.Module):
    """Every place in one exposure model looks at every place in the other."""

    def __init__(self, width: int, other_width: int) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.key_value = nn.Sequential(nn.LayerNorm(other_width), nn.Linear(other_width, 2 * width))
        self.project = zeroed(nn.Linear(width, width))

    def forward(self, features: Tensor, other: Tensor) -> Tensor:
        own, others = (rearrange(x, "b c y x -> b (y x) c") for x in (features, other))
        key, value = self.key_value(others).chunk(2, -1)
        seen: Tensor = self.project(_attend(self.query(own), key, value))
        return features + rearrange(seen, "b (y x) c -> b c y x", y=features.shape[2])
