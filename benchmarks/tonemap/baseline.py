"""The best tone mapper that we can make with no network, to measure the model against.

It has the model's measurements, its two curves and its last step. In place of the reader and the
heads it has constants, and in place of sampling an unsharp mask on the unblurred hint.
"""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from benchmarks.tonemap.phones import phone_photos
from models.colour import luminance, srgb_decode, srgb_encode
from models.filters import gaussian_blur
from models.tonemap.backbone import Controls, Plan
from models.tonemap.compact.backbone import CompactBackbone, plan_of
from models.tonemap.compact.curves import metered
from models.tonemap.compact.hint import Hint
from models.tonemap.compact.look import Look
from models.tonemap.compact.meter import TELLING_RANKS
from models.tonemap.compact.survey import Survey
from models.tonemap.parameters import PARAMETERS as P

TUNING_SIDE, TUNING_STEPS, TUNING_BATCH = 48, 300, 32


class Constants(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        # The exposure is a weighted sum of quantiles, and then part of the way to one key.
        self.rank_weights = nn.Parameter(torch.zeros(2 * len(TELLING_RANKS)))
        self.slopes = nn.Parameter(torch.zeros(2, P.segments))
        self.others = nn.Parameter(torch.tensor([-1.2, 1.5, -0.2, 0.3, 0]))

    def forward(self, scenes: Tensor) -> Hint:
        offset, hardness, key, metering, sharpening = self.others[:, None, None].expand(
            -1, len(scenes), 1
        )
        survey = Survey.of(scenes)
        greatest, _ = survey.ranked_channels()
        ranked = torch.cat([x[:, TELLING_RANKS] for x in (greatest, survey.ranked)], 1)
        anchor = ranked[:, -5:-4] + (ranked @ self.rank_weights)[:, None] / 10
        survey = survey._replace(
            anchor=survey.anchor + anchor,
            floor=survey.floor - anchor,
            stops=survey.stops - anchor[..., None, None],
            regions=survey.regions - anchor[..., None, None],
        )
        slopes = self.slopes.exp()[:, None].expand(-1, len(scenes), -1)
        none = torch.zeros_like(anchor)
        cast = none.expand(-1, 2)
        look = Look(
            survey.anchor, survey.floor, offset, hardness, none, none, none + 1, cast, *slopes
        )
        tones = look.tones(survey)
        shift = metering * metered(look, tones, survey, key.sigmoid())
        codes = look.codes(tones + shift[..., None, None])
        blur = P.hint_blur * (codes[0].numel() / P.working_pixels) ** 0.5
        sharp = codes + sharpening[..., None, None] * (codes - gaussian_blur(codes, blur))
        return Hint(survey, look, sharp.clamp(0, 1))


class Baseline(CompactBackbone):
    def __init__(self, folder: Path) -> None:
        """Its constants are tuned to give back the photos in `folder` from their HDR."""
        super().__init__(torch.device("cpu"))
        small = [
            [
                interpolate(torch.from_numpy(x).permute(2, 0, 1)[None], (TUNING_SIDE, TUNING_SIDE))
                for x in (photo.hdr, photo.codes)
            ]
            for photo in phone_photos(folder)
        ]
        scenes, codes = map(torch.cat, zip(*small, strict=True))
        targets = srgb_encode(luminance(srgb_decode(codes / 255), dim=1))
        self.constants = Constants()
        optimizer = torch.optim.Adam(self.constants.parameters(), 0.05)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, TUNING_STEPS)
        order = torch.Generator().manual_seed(0)
        for batch in torch.randint(len(scenes), (TUNING_STEPS, TUNING_BATCH), generator=order):
            (self.constants(scenes[batch]).codes - targets[batch]).abs().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    def plan(self, scene: Tensor, controls: Controls) -> Plan:
        return plan_of(self.constants(scene))
