"""The paper's own last refinement and colour, which only the exact procedure uses."""

from torch import Tensor

from models.filters import gaussian_blur
from models.tonemap.sd15.hints import EPS, MSCN_RADIUS, precise, stretched, structure_of
from models.tonemap.sd15.parameters import PARAMETERS
from models.tonemap.structure import luma, tone


def last_step(
    draft: Tensor, scene: Tensor, detail: float = 1, saturation: float = 1, *, smooth: bool = False
) -> Tensor:
    """(1, 3, h, w) display code values, unclipped. `smooth` blurs the gain over the scene."""
    scene = stretched(precise(scene).clamp_min(0))
    y = luma(scene)
    mu, sigma = tone(luma(precise(draft)))
    shown = mu + detail * sigma * structure_of(scene)
    if smooth:
        gain = (shown / y).where(y > 0, 0)
        shown = y * gaussian_blur(gain, sigma=7 / 6, radius=MSCN_RADIUS)
    return (shown * (scene / (y + EPS)) ** (PARAMETERS.colour_exponent * saturation)).to(draft)
