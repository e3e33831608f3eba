"""What is decided about a picture as a whole, and the tones that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from models.colour import luminance, srgb_encode
from models.tonemap.compact.survey import Survey
from models.tonemap.parameters import PARAMETERS as P
from models.tonemap.shoulder import shown

# The width of each field, and the range outside which it could not be rendered.
_FIELDS = {
    "anchor": (1, -125, 125),
    "floor": (1, -40, 0),
    "offset": (1, -40, 40),
    "hardness": (1, -1, 5),
    "unfinished": (1, 0, 1),
    "sampled": (1, 0, 1),
    "purity": (1, 0, 1),
    "cast": (2, -3, 3),
    "region_slopes": (P.segments, 0, 4),
    "detail_slopes": (P.segments, 0, 4),
}


class Look(NamedTuple):
    """Each field is (B, n). Any weighted mean of looks is a look."""

    anchor: Tensor
    """log2 of the luminance, in the scene's own units, that stops are counted from."""
    floor: Tensor
    offset: Tensor
    """The anchor's tone."""
    hardness: Tensor
    """log2 of the shoulder's."""
    unfinished: Tensor
    """1 for light as a sensor takes it, and 0 where a finished picture's contrast is there."""
    sampled: Tensor
    """How far the picture follows the sample, which adds local contrast."""
    purity: Tensor
    """The share of the colours that is kept."""
    cast: Tensor
    """The stops of red and of blue, against green, that are taken off."""
    region_slopes: Tensor
    detail_slopes: Tensor

    @classmethod
    def of(cls, values: Sequence[float], device: torch.device) -> "Look":
        fields = torch.tensor([values], device=device).split([x[0] for x in _FIELDS.values()], 1)
        return cls(*(x.clamp(*_FIELDS[name][1:]) for name, x in zip(_FIELDS, fields, strict=True)))

    def values(self) -> tuple[float, ...]:
        return tuple(torch.cat(self, 1)[0].tolist())

    def tones(self, survey: Survey) -> Tensor:
        """One curve places the regions, and another gives the detail in them its contrast."""
        regions = _curve(survey.regions, self.region_slopes - self.detail_slopes, 0)
        return regions + _curve(survey.stops, self.detail_slopes, 1) + self.offset[..., None, None]

    def codes(self, tones: Tensor) -> Tensor:
        return srgb_encode(shown(tones, self.hardness.exp2()[..., None, None]))


def channel_gains(cast: Tensor) -> Tensor:
    """(B, 3): what turns light of that colour into grey of the same luminance."""
    colour = torch.exp2(pad(cast, (0, 1))[:, [0, 2, 1]])
    return luminance(colour) / colour


def without_cast(scenes: Tensor, cast: Tensor) -> Tensor:
    return scenes * channel_gains(cast)[..., None, None]


def knots(device: torch.device) -> Tensor:
    return P.first_knot + P.knot_spacing * torch.arange(P.segments + 1, device=device)


def _curve(stops: Tensor, slopes: Tensor, slope_below: float) -> Tensor:
    """It is 0 at 0. Under the first knot, light fades at `slope_below`."""
    starts = knots(stops.device)[:-1]
    rises = slopes * P.knot_spacing
    heights = rises.cumsum(1) - rises - (rises * (starts < 0)).sum(1, keepdim=True)
    places = (stops.flatten(1) - P.first_knot) / P.knot_spacing
    inside = places.clamp_min(0)
    segment = inside.long().clamp_max(P.segments - 1)
    curve = torch.addcmul(heights.gather(1, segment), rises.gather(1, segment), inside - segment)
    return curve.add(places - inside, alpha=slope_below * P.knot_spacing).view_as(stops)
