"""Finished photos, turned back into what a user might bring. Images are (B, C, h, w)."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from models.colour import luminance, srgb_decode, srgb_encode
from models.tonemap.compact.look import without_cast
from models.tonemap.compact.survey import regions_of

# The shares of a sensor's light, of a phone's HDR, and of ordinary photos: of a photo that has no
# gain map, and of one that has.
SHARES = torch.tensor([[0.58, 0.12, 0.3], [0.2, 0.58, 0.22]])


class Unfinished(NamedTuple):
    scenes: Tensor
    is_raw: Tensor
    is_photo: Tensor


def unfinished(photos: Tensor, gains: Tensor) -> Unfinished:
    """`photos` are linear light, and `gains` their gain maps in stops, or NaN."""
    y = luminance(photos, dim=1)
    kind = torch.multinomial(SHARES[gains[:, 0, 0, 0].isfinite().long()], 1)[..., None, None]
    is_raw, is_photo = kind == 0, kind == 2
    regions = regions_of(torch.log2(y + 0.004), edge_stops=0.5)
    raw = _raw(photos, y, regions)
    gains = gains * (1 + _sometimes(0.5, y) * _between(-0.7, 0.7, y))
    mapped = y * torch.exp2(gains.where(gains.isfinite(), _gain_map(y)))
    light = torch.where(is_raw, raw, mapped.where(~is_photo, _snapshot(y, raw, regions)))
    # A photo's blacks have no colour to speak of.
    grey = (0.002 * is_raw).clamp_min(1e-6)
    scenes = (photos + grey) * (light.clamp_min(0) / (y + grey))
    scenes = _recoloured(scenes, light).where(is_raw, scenes)
    stored = srgb_decode((255 * srgb_encode(scenes.clamp_max(1))).round() / 255)
    return Unfinished(
        stored.where(is_photo, scenes), *(x.flatten(1).float() for x in (is_raw, is_photo))
    )


def random_casts(chances: Tensor) -> Tensor:
    """(B, 2) stops of red and blue against green: tungsten, a little shade, or fluorescent."""
    like = chances[:, None, None, None]
    warmth = _between(-0.3, 1.15, like)
    green = _between(-0.1, 0.12, like) + _sometimes(0.3, like) * _between(0, 0.55, like)
    casts = torch.cat([warmth - green, -1.55 * warmth - green], 1)
    return (casts * (torch.rand_like(like) < like)).flatten(1)


def tinted(scenes: Tensor, chances: Tensor) -> tuple[Tensor, Tensor]:
    """The scenes under lamps, and the casts that should come off them."""
    casts = random_casts(chances)
    # Firelight has no blue to bring back. Taking off all its red would leave it green.
    fire = _sometimes(0.25, scenes).flatten(1) & (casts[:, :1] > 0.7)
    lamps = casts + fire * torch.tensor([0.3, -2.0]) * _between(0.6, 1.5, scenes).flatten(1)
    # Windows, and what the camera clipped, keep their own colour.
    y = luminance(scenes, dim=1)
    daylit = _sometimes(0.5, y) * (y > _some_quantile(y, 0.75))
    return scenes.where(daylit, without_cast(scenes, -lamps)), torch.where(fire, casts / 3, casts)


def _raw(photos: Tensor, y: Tensor, regions: Tensor) -> Tensor:
    """Undo a camera's curve and a finisher's dodging, to ranges as wide as real scenes have."""
    flare = y.mean((2, 3), keepdim=True) * 2 ** _between(-7, -2.5, y) + 2 ** _between(-11, -7.5, y)
    stops = torch.log2(y + flare) / _between(1.1, 1.8, y)
    depth = _between(0, 1.4, y).clamp_max(1)
    stops -= depth * _between(0, 0.9, y) * torch.log2(1 + 2 ** _between(-5, -2.5, y) - y)
    stops += (
        depth * _between(0, 1, y) ** 2 * regions.clamp_min(regions.mean((2, 3), keepdim=True) - 2)
    )
    # A window, a sky or a floodlit wall, far above the rest.
    above = (regions - _some_quantile(regions, 0.55)) / _between(0.08, 0.4, y)
    stops += _sometimes(0.6, y) * depth * _between(0, 5.5, y) * above.sigmoid()
    lamps = ((photos.amax(1, keepdim=True) - 0.8) / 0.2).clamp(0, 1) ** 2 * y
    small = (0.03 / lamps.mean((2, 3), keepdim=True)).clamp_max(1)
    stops += lamps * small * _between(0, 7, y) * (1 + 0.3 * _waves(y, 12)).clamp_min(0)
    stops += _between(0, 0.6, y) * _waves(y, 3)
    return torch.exp2(stops + _between(0, 0.04, y) * torch.randn_like(y))


def _recoloured(scenes: Tensor, y: Tensor) -> Tensor:
    """A sensor's colours are weaker than a photo's, and its whites are the colour of the light."""
    tint = _between(0, 0.35, y) * torch.randn(len(y), 3, 1, 1)
    colours = (scenes / y) ** _between(0.6, 1.1, y) * tint.exp2()
    return colours * (y / luminance(colours, dim=1))


def _gain_map(y: Tensor) -> Tensor:
    """Phones' maps are nearly one rising curve of the photo's luma."""
    start = _between(0, 0.75, y)
    rise = ((srgb_encode(y) - start) / (1 - start)).clamp_min(0) ** _between(1, 3, y)
    return _between(0, 2.2, y) * rise


def _snapshot(y: Tensor, raw: Tensor, regions: Tensor) -> Tensor:
    """The photo itself, a dim one, or one that was exposed for its sky."""
    chance = _between(0, 1, y)
    dimming = torch.exp2(-_between(0.8, 4.5, y))
    # A real dim photo keeps some of the highlights that the finished one has lost.
    highlights = 1 + _sometimes(0.35, y) * _between(0, 5, y) * y**6
    shade = torch.sigmoid(2 * (regions.mean((2, 3), keepdim=True) + _between(0, 1, y) - regions))
    backlit = y * torch.exp2(-_between(0.7, 2.5, y) * shade)
    return torch.where(chance < 0.5, y, (y * dimming * highlights).where(chance < 0.86, backlit))


def _between(low: float, high: float, like: Tensor) -> Tensor:
    return torch.empty(len(like), 1, 1, 1).uniform_(low, high)


def _sometimes(chance: float, like: Tensor) -> Tensor:
    return _between(0, 1, like) < chance


def _some_quantile(image: Tensor, lowest: float) -> Tensor:
    ranked = image.flatten(1)[:, ::13].sort().values
    rank = (_between(lowest, 0.99, image).flatten(1) * ranked.shape[1]).long()
    return ranked.gather(1, rank)[..., None, None]


def _waves(like: Tensor, cells: int) -> Tensor:
    waves: Tensor = interpolate(
        torch.randn(len(like), 1, cells, cells), like.shape[-2:], mode="bilinear"
    )
    return waves
