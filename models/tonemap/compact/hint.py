"""The picture that the compact model is hinted with: the scene, as the finisher would finish it."""

from typing import NamedTuple

import torch
from torch import Tensor

from models.filters import gaussian_blur
from models.scene_reader import SceneReader
from models.tonemap.backbone import Controls
from models.tonemap.compact.curves import metered
from models.tonemap.compact.finisher import Finisher, gist
from models.tonemap.compact.look import Look, without_cast
from models.tonemap.compact.survey import Survey
from models.tonemap.parameters import PARAMETERS as P


class Hint(NamedTuple):
    """`survey` is of the balanced scene on the look's scale, and `codes` is (1, 1, h, w)."""

    survey: Survey
    look: Look
    codes: Tensor

    @classmethod
    def of(
        cls, scene: Tensor, controls: Controls, reader: SceneReader, finisher: Finisher
    ) -> "Hint":
        survey = Survey.of(scene)
        parts, expected = _read(survey, reader, finisher)
        if controls.look:
            look = Look.of(controls.look, scene.device)
            survey = Survey.of(without_cast(scene, look.cast), (look.anchor, look.floor))
            tones = look.tones(survey) + finisher.dodging(look, survey, parts)
            return cls(survey, look, look.codes(tones))

        subject, measured = _within_borders(scene, survey.lit), survey
        if subject is not scene:
            measured = Survey.of(subject)
            _, expected = _read(measured, reader, finisher)
        cast = scene.new_zeros(1, 2)
        if controls.white_balance:
            cast = finisher.balance(subject, measured, expected)
            survey = Survey.of(without_cast(scene, cast))
        look, codes = _finished(
            finisher, survey, measured, parts, expected, controls.is_photo, controls.even
        )
        return cls(survey, look._replace(cast=cast), codes)


def _read(survey: Survey, reader: SceneReader, finisher: Finisher) -> tuple[Tensor, Tensor]:
    """What the reader sees in each part, and what that leads the finisher to expect."""
    features = reader(survey.view())
    return features.parts, finisher.probe(gist(features))


def _finished(
    finisher: Finisher,
    survey: Survey,
    measured: Survey,
    parts: Tensor,
    expected: Tensor,
    of_a_photo: bool,
    even: bool,
) -> tuple[Look, Tensor]:
    is_photo = expected.new_full((1, 1), of_a_photo)
    reading = finisher.meter(measured, expected, is_photo)
    key = reading.key
    if even:
        key = torch.full_like(key, P.middle_grey)
        reading = reading._replace(unfinished=reading.unfinished + 9 * (1 - is_photo))
    key = key * (1 + P.key_allowance * reading.unfinished.sigmoid())
    look = finisher.curves(survey, reading, key, is_photo)
    tones = look.tones(survey) + finisher.dodging(look, survey, parts)
    shift = metered(look, tones, survey, key)
    codes = look.codes(tones + shift)
    sampled = look.sampled * _want_of_contrast(codes, survey)
    return look._replace(offset=look.offset + shift, sampled=sampled), codes


def _want_of_contrast(codes: Tensor, survey: Survey) -> Tensor:
    """A forest or a rock face has enough, and more would make it gritty."""
    contrast = survey.mean((codes - gaussian_blur(codes, P.hint_blur)).abs())
    plain, busy = P.contrast_range
    return ((busy - contrast) / (busy - plain)).clamp(P.least_want, 1)


def _within_borders(scene: Tensor, lit: Tensor) -> Tensor:
    for axis, other in ((2, 3), (3, 2)):
        first, last = lit.any(other).flatten().nonzero()[[0, -1], 0].tolist()
        if last - first < 0.95 * scene.shape[axis]:
            # The outermost pixels are partly border.
            rim = int(last - first > 8)
            scene = scene.narrow(axis, first + rim, last - first + 1 - 2 * rim)
    return scene
