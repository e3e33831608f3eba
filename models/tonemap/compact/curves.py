"""The look that gives a scene its key: two curves and a shoulder."""

import torch
from torch import Tensor, nn

from models.tonemap.compact.blocks import perceptron
from models.tonemap.compact.look import Look, knots
from models.tonemap.compact.meter import CONTEXT, Reading
from models.tonemap.compact.survey import Survey
from models.tonemap.levels import greying
from models.tonemap.parameters import PARAMETERS as P


class Curves(nn.Module):
    """One network sets every segment's slopes, from how much of the scene lies in and under it."""

    def __init__(self) -> None:
        super().__init__()
        self.shape = perceptron(CONTEXT + 4, 64, 17)
        self.slopes = perceptron(16 + 9, 64, 64, 2)

    def forward(self, survey: Survey, reading: Reading, key: Tensor, is_photo: Tensor) -> Look:
        """Its offset is a plain exposure's, until it is `metered`."""
        ranked = survey.ranked
        white = survey.plain_white(key)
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
        purity = 1 - unfinished * greying(ranked)
        scale = survey.anchor, survey.floor
        return Look(*scale, -white, hardness, unfinished, unfinished, purity, cast, regions, detail)


def metered(look: Look, tones: Tensor, survey: Survey, key: Tensor) -> Tensor:
    """(B, 1): the stops to add to `tones` for a mean code value of `key`."""
    every = survey.samples | 1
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
