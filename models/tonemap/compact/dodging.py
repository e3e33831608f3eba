"""Local dodging and burning."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from models.tonemap.compact.blocks import perceptron
from models.tonemap.compact.look import Look
from models.tonemap.compact.survey import Survey


class Dodging(nn.Module):
    def __init__(self, parts: int) -> None:
        super().__init__()
        self.parts = nn.Sequential(nn.Dropout(0.3), nn.Linear(parts, 8))
        self.stops = perceptron(8 + 4, 32, 2)

    def forward(self, look: Look, survey: Survey, parts: Tensor) -> Tensor:
        """The stops by which each place is lightened, for what the reader sees there."""
        brightness = torch.sigmoid(survey.regions / 1.5)
        planes = torch.cat([brightness, brightness**2, (survey.stops - survey.regions).abs()], 1)
        cells = interpolate(planes, parts.shape[-2:], mode="bilinear", antialias=True)
        mean, square, texture = cells.unbind(1)
        spread, unfinished = (square - mean**2).abs().sqrt(), look.unfinished[..., None]
        seen = torch.stack([4 * mean - 2, 8 * spread, 3 * texture, unfinished.expand_as(mean)], 3)
        features = torch.cat([self.parts(parts.movedim(1, 3) / 4), seen], 3)
        cells = self.stops(features).tanh().movedim(3, 1)
        dark, bright = interpolate(cells, brightness.shape[-2:], mode="bilinear").chunk(2, 1)
        dodge: Tensor = dark.lerp(bright, brightness)
        return dodge
