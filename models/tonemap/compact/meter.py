"""How bright a scene's picture should be, and whether its light is already finished."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from models.colour import srgb_encode
from models.constants import on_device
from models.tonemap.compact.blocks import perceptron
from models.tonemap.compact.survey import Survey
from models.tonemap.parameters import PARAMETERS as P

TELLING_RANKS = (
    0, 2, 6, 13, 26, 51, 77, 102, 128, 154, 179, 205, 218, 230, 243, 249, 252, 254, 255,
)  # fmt: skip
_WHITE_RANKS = (128, 230, 249, 253, 255)
CONTEXT = 48


class Reading(NamedTuple):
    """Keys are a picture's mean code value, if its light is finished, raw, or raw and dark.

    `unfinished` and `dark` are logits.
    """

    context: Tensor
    finished_key: Tensor
    day_key: Tensor
    dark_key: Tensor
    unfinished: Tensor
    dark: Tensor

    @property
    def key(self) -> Tensor:
        dark = torch.sigmoid(P.decisiveness * (self.dark - P.dark_threshold))
        raw_key = self.day_key.lerp(self.dark_key, dark)
        return self.finished_key.lerp(raw_key, torch.sigmoid(self.unfinished + P.raw_key_bias))


def _at(ranked: Tensor, ranks: tuple[int, ...]) -> Tensor:
    return ranked[:, on_device(ranks, ranked.device).long()]


class Meter(nn.Module):
    """`is_photo` is (B, 1), and 1 where the luminance 1.0 is the white of an ordinary photo."""

    def __init__(self, expectations: int) -> None:
        super().__init__()
        measures = 3 * len(TELLING_RANKS) + 3 * len(_WHITE_RANKS) + 7
        self.outputs = [CONTEXT, 2 * len(_WHITE_RANKS), 3, 1, 1, 1, 1]
        self.finished = perceptron(expectations + measures, 128, 128, sum(self.outputs))
        # Real scenes have histograms that no unfinished photo had, so this one is shown none.
        self.raw = perceptron(expectations, 32, 3)

    def forward(self, survey: Survey, expected: Tensor, is_photo: Tensor) -> Reading:
        ranked = _at(survey.ranked, TELLING_RANKS)
        own = srgb_encode(torch.exp2(ranked + survey.anchor).clamp_max(1))
        texture = survey.mean((survey.stops - survey.regions).abs())
        spread = survey.mean(survey.regions.square()).sqrt()
        own_key = survey.plain_key(-survey.anchor)
        level = survey.regions + survey.anchor[..., None, None]
        bright, shaded = (survey.mean(torch.sigmoid(3 * x)) for x in (level + 0.8, -level - 3.5))
        tops, greatest, least = (
            _at(x, _WHITE_RANKS) for x in (survey.ranked, *survey.ranked_channels())
        )
        measures = [
            *(2 * (greatest - tops).clamp_max(2), (tops - least).clamp_max(4)),
            is_photo * (greatest + survey.anchor).clamp(-6, 0),
            *(6 * is_photo * x for x in (bright.minimum(shaded), shaded / 3)),
            *(ranked.asinh() / 2, 3 * torch.exp2((ranked - ranked[:, -1:]) / 2.2) - 1.5),
            *(is_photo * (4 * own - 2), is_photo, is_photo * (4 * own_key - 2)),
            *(4 * texture - 1, spread.asinh() - 1, 4 * survey.plain_key(ranked[:, -1:]) - 2),
        ]
        outputs = self.finished(torch.cat([expected, *measures], 1))
        context, ranks, choices, nudge, lift, free, unfinished = outputs.split(self.outputs, 1)
        # A photographer keeps the exposure, exposes for the highlights, or knows the right key.
        white = (ranks.softmax(1) * torch.cat([tops, greatest], 1)).sum(1, keepdim=True) + nudge
        keys = torch.cat([own_key + lift / 20, survey.plain_key(white), free.sigmoid()], 1)
        shares = (choices - pad(30 * (1 - is_photo), (0, 2))).softmax(1)
        day, night, dark = self.raw(expected).split(1, 1)
        finished = (shares * keys).sum(1, keepdim=True)
        return Reading(
            context, finished, day.sigmoid(), (night - 1).sigmoid(), unfinished, 4 * dark
        )
