"""Small heads on the scene reader: a scene's key, its curves, its dodging and its colour cast."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate, pad

from models.colour import luminance, srgb_encode
from models.scene_reader import Features
from models.tonemap.compact.look import Look, knots
from models.tonemap.compact.survey import RANKS, Survey
from models.tonemap.parameters import PARAMETERS as P

CONCEPTS, PARTS, TEXTURES, EXPECTATIONS = 960, 112, 40, 12
TELLING_RANKS = [
    0,
    2,
    6,
    13,
    26,
    51,
    77,
    102,
    128,
    154,
    179,
    205,
    218,
    230,
    243,
    249,
    252,
    254,
    255,
]
_WHITE_RANKS = [128, 230, 249, 253, 255]
_CONTEXT = 48


class Reading(NamedTuple):
    """`key` is the picture's mean code value, and `unfinished` a logit."""

    context: Tensor
    key: Tensor
    unfinished: Tensor


def gist(features: Features) -> Tensor:
    """What the scene shows, and how its top and the rest look: a night's sky is dark."""
    halves = [x.tensor_split([x.shape[2] * 2 // 5], 2) for x in (features.parts, features.textures)]
    return torch.cat([x.mean((2, 3)) for x in (features.concepts, *halves[0], *halves[1])], 1)


def _layers(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in zip(widths, widths[1:], strict=False):  # noqa: RUF007
        layers += [nn.Linear(before, after), nn.SiLU()]
    with torch.no_grad():
        for parameter in layers[-2].parameters():
            parameter *= 0.1
    return nn.Sequential(*layers[:-1])


class Finisher(nn.Module):
    """`expected` is what `probe` makes of the scene's gist: how such a scene looks in photos.

    `is_photo` is (B, 1), and 1 where the luminance 1.0 is the white of an ordinary photo.
    """

    def __init__(self) -> None:
        super().__init__()
        self.probe = nn.Linear(CONCEPTS + 2 * (PARTS + TEXTURES), EXPECTATIONS).requires_grad_(
            False
        )
        measures = 3 * len(TELLING_RANKS) + 5
        self.meter = _layers(EXPECTATIONS + measures, 128, 128, _CONTEXT + len(_WHITE_RANKS) + 6)
        self.shape = _layers(_CONTEXT + 4, 64, 17)
        self.slopes = _layers(16 + 9, 64, 64, 2)
        self.parts = nn.Sequential(nn.Dropout(0.3), nn.Linear(PARTS, 8))
        self.dodging = _layers(8 + 4, 32, 2)
        self.greyness = _layers(6, 24, 3)
        self.balance = _layers(EXPECTATIONS + 8, 48, 48, 6)

    def read(self, survey: Survey, expected: Tensor, is_photo: Tensor) -> Reading:
        ranked = survey.ranked[:, TELLING_RANKS]
        own = srgb_encode(torch.exp2(ranked + survey.anchor).clamp_max(1))
        texture = survey.mean((survey.stops - survey.regions).abs())
        spread = survey.mean(survey.regions.square()).sqrt()
        own_key = _plain_key(survey, -survey.anchor)
        measures = [
            *(ranked.asinh() / 2, 3 * torch.exp2((ranked - ranked[:, -1:]) / 2.2) - 1.5),
            *(is_photo * (4 * own - 2), is_photo, is_photo * (4 * own_key - 2)),
            *(4 * texture - 1, spread.asinh() - 1, 4 * _plain_key(survey, ranked[:, -1:]) - 2),
        ]
        context, ranks, choices, nudge, free, unfinished = self.meter(
            torch.cat([expected, *measures], 1)
        ).split([_CONTEXT, len(_WHITE_RANKS), 3, 1, 1, 1], 1)
        # A photographer keeps the exposure, exposes for the highlights, or knows the right key.
        white = (ranks.softmax(1) * survey.ranked[:, _WHITE_RANKS]).sum(1, keepdim=True) + nudge
        keys = torch.cat([own_key, _plain_key(survey, white), free.sigmoid()], 1)
        shares = (choices - pad(30 * (1 - is_photo), (0, 2))).softmax(1)
        return Reading(context, (shares * keys).sum(1, keepdim=True), unfinished)

    def look(self, survey: Survey, reading: Reading, is_photo: Tensor) -> Look:
        """The curves for that key, not yet metered."""
        ranked, key = survey.ranked, reading.key
        white = _plain_white(survey, key)
        lift = is_photo * (-survey.anchor - white).clamp(-4, 4)
        general = [reading.context, 6 * key - 3, (ranked[:, -1:] - white).asinh(), white / 2, lift]
        style, hardness = self.shape(torch.cat(general, 1)).split([16, 1], 1)

        edges = knots(ranked.device)
        below = torch.sigmoid(6 * (edges[:, None] - ranked[:, None])).mean(2)
        middles = (edges[1:] + edges[:-1]).expand(len(ranked), -1) / 2
        local = [
            *((middles - x).asinh() for x in (0, white, ranked[:, :1], ranked[:, -1:])),
            *((middles - white).tanh(), 4 * below.diff().sqrt().nan_to_num()),
            *(4 * below[:, 1:] - 2, 4 * below[:, :-1] - 2, below[:, 1:].logit(1e-3) / 3),
        ]
        styles = style[:, None].expand(-1, P.segments, -1)
        slopes = self.slopes(torch.cat([styles, torch.stack(local, 2)], 2))
        regions, detail = (0.1 + 2.7 * torch.sigmoid(slopes - 0.693)).unbind(2)
        unfinished, cast = reading.unfinished.sigmoid(), key.new_zeros(len(key), 2)
        hardness = 4 * hardness.sigmoid()
        return Look(
            survey.anchor, survey.floor, -white, hardness, unfinished, cast, regions, detail
        )

    def dodge(self, look: Look, survey: Survey, parts: Tensor) -> Tensor:
        """The stops by which each place is lightened, for what the reader sees there."""
        brightness = torch.sigmoid(survey.regions / 1.5)
        planes = torch.cat([brightness, brightness**2, (survey.stops - survey.regions).abs()], 1)
        cells = interpolate(planes, parts.shape[-2:], mode="bilinear", antialias=True)
        mean, square, texture = cells.unbind(1)
        spread, unfinished = (square - mean**2).abs().sqrt(), look.unfinished[..., None]
        seen = torch.stack([4 * mean - 2, 8 * spread, 3 * texture, unfinished.expand_as(mean)], 3)
        features = torch.cat([self.parts(parts.movedim(1, 3) / 4), seen], 3)
        cells = self.dodging(features).tanh().movedim(3, 1)
        dark, bright = interpolate(cells, brightness.shape[-2:], mode="bilinear").chunk(2, 1)
        dodge: Tensor = dark.lerp(bright, brightness)
        return dodge

    def cast(self, scenes: Tensor, survey: Survey, expected: Tensor) -> Tensor:
        """The light's colour, from the places that look grey (Hu et al. 2017), if it is a cast."""
        colours = (scenes / luminance(scenes, dim=1).clamp_min(1e-37)).clamp(0.02, 16).log2()
        chroma = colours[:, ::2] - colours[:, 1:2]
        cell = max(1, round(survey.stops[0].numel() ** 0.5 / 16))
        planes = torch.cat([chroma, survey.stops, survey.stops - survey.regions], 1)
        planes = torch.cat([planes[:, :3], planes[:, 3:].abs(), torch.ones_like(survey.stops)], 1)
        cells = avg_pool2d(planes * survey.lit, cell, ceil_mode=True).flatten(2).mT
        cells, lit = cells[..., :4] / cells[..., 4:].clamp_min(1e-6), cells[..., 4:]
        chroma = cells[..., :2]
        mean = (chroma * lit).sum(1) / lit.sum(1)
        features = [
            chroma,
            2 * (chroma - mean[:, None]),
            cells[..., 2:3].asinh(),
            3 * cells[..., 3:],
        ]
        greys = (4 * self.greyness(torch.cat(features, 2)) + lit.log()).softmax(1).mT @ chroma
        choices, nudge = self.balance(torch.cat([expected, mean, greys.flatten(1)], 1)).split(4, 1)
        shares = choices.softmax(1)[:, 1:, None]
        cast: Tensor = (shares * (greys + nudge[:, None])).sum(1)
        return cast


def metered(look: Look, tones: Tensor, survey: Survey, key: Tensor) -> Tensor:
    """(B, 1): the stops to add to `tones` for a mean code value of `key`."""
    every = max(1, int(survey.lit.sum((1, 2, 3)).min()) // 2048) | 1
    tones, lit = (x.flatten(2)[..., None, ::every] for x in (tones, survey.lit))

    def excess(shift: Tensor) -> Tensor:
        codes = look.codes(tones + shift[..., None, None])
        return (codes * lit).sum((2, 3)) / lit.sum((2, 3)) - key

    shift = torch.zeros_like(key)
    for last in (False, False, False, False, True):
        # Newton's method. Only its last step needs a gradient.
        with torch.set_grad_enabled(last and torch.is_grad_enabled()):
            error = excess(shift)
            with torch.no_grad():
                slope = ((excess(shift + 0.05) - error) / 0.05).clamp_min(0.01)
            shift = shift - (error / slope).clamp(-2, 2)
    return shift


def _plain_key(survey: Survey, white: Tensor) -> Tensor:
    """The mean code value of plain exposures that clip at `white`, which is (B, n)."""
    ranked = survey.ranked.view(-1, 1, RANKS // 4, 4).mean(3)
    return srgb_encode(torch.exp2((ranked - white[..., None]).clamp_max(0))).mean(2)


def _plain_white(survey: Survey, key: Tensor) -> Tensor:
    """The inverse: the exposures that are too bright, counted softly."""
    step = 0.5
    keys = _plain_key(survey, torch.arange(-2, 14, step, device=key.device)[None])
    passed = (keys[:, :-1] - key) / (-keys.diff()).clamp_min(1e-6)
    return step * passed.clamp(0, 1).sum(1, keepdim=True) - 2
