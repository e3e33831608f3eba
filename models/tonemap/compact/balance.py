"""Automatic white balance."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from models.colour import luminance
from models.tonemap.compact.blocks import perceptron
from models.tonemap.compact.survey import Survey


class Balance(nn.Module):
    def __init__(self, expectations: int) -> None:
        super().__init__()
        self.greyness = perceptron(6, 24, 3)
        self.choice = perceptron(expectations + 8, 48, 48, 6)

    def forward(self, scenes: Tensor, survey: Survey, expected: Tensor) -> Tensor:
        """A look's cast: the colour of the places that look grey, or none, as at sunset."""
        colours = (scenes / luminance(scenes, dim=1).clamp_min(1e-37)).clamp(0.02, 16).log2()
        chroma = colours[:, ::2] - colours[:, 1:2]
        cell = max(1, round(survey.stops[0].numel() ** 0.5 / 16))
        texture = (survey.stops - survey.regions).abs()
        planes = torch.cat([chroma, survey.stops, texture, torch.ones_like(texture)], 1)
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
        choices, nudge = self.choice(torch.cat([expected, mean, greys.flatten(1)], 1)).split(4, 1)
        shares = choices.softmax(1)[:, 1:, None]
        cast: Tensor = (shares * (greys + nudge[:, None])).sum(1)
        return cast
