"""Photos through the real pipeline, and back as light."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import imagecodecs
import imageio.v3 as iio
import torch
from torch import Tensor

from evaluation.cameras import Codes
from imaging.reading import read
from models.inverse import Expansion, InverseToneMapper, Look
from pipeline.core import Pipeline
from pipeline.kinds import InverseOptions
from pipeline.result import Image, Result


def run(pipeline: Pipeline, codes: Codes, **options: Any) -> Result:
    """By default as a TIFF, whose floats are exact."""
    photo = iio.imwrite("<bytes>", codes, extension=".png", compress_level=0)
    return pipeline.run(photo, InverseOptions(**{"format": "tiff"} | options))


def light(image: Image) -> Tensor:
    return torch.from_numpy(read(image.data).light.array())


def by_libultrahdr(image: Image) -> Tensor:
    return torch.from_numpy(imagecodecs.ultrahdr_decode(image.data)[..., :3]).float()


def using(pipeline: Pipeline, mapper: InverseToneMapper) -> Pipeline:
    other = copy(pipeline)
    other.inverse = mapper
    return other


@dataclass(frozen=True)
class _PartlyFused(InverseToneMapper):
    kept: tuple[bool, bool]

    def __call__(self, photo: Tensor, look: Look | None = None, **options: bool) -> Expansion:
        whole = super().__call__(photo, look, **options)
        weights = whole.stack.weights * photo.new_tensor(self.kept)[:, None, None]
        return replace(whole, stack=whole.stack._replace(weights=weights))


def fusing(pipeline: Pipeline, *, darker: bool, brighter: bool) -> Pipeline:
    """The pipeline with only these exposures fused with the photo."""
    mapper = pipeline.inverse
    assert mapper
    return using(pipeline, _PartlyFused(mapper.network, mapper.version, (darker, brighter)))
