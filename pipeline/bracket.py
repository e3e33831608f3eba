"""Runs either kind of job on a bracket: merges its frames, and finishes the merged picture."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from imaging.alpha import fitted
from imaging.errors import ImageError
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.writing import write_hdr, write_sdr, write_ultrahdr
from models.bracket.parameters import PARAMETERS
from models.colour import luminance
from models.field import size_within
from models.weights import model_version
from pipeline import tonemap
from pipeline.bracket_frames import merged
from pipeline.inverse import GAIN_MAP_PIXELS
from pipeline.kinds import InverseOptions, Options, TonemapOptions
from pipeline.kinds.inverse import LINEAR_FORMATS
from pipeline.result import Exposure, Frame, Result
from pipeline.stages import MODELLED
from pipeline.strips import mapped, reduced, tensor
from pipeline.work import Work

_SURVEY_SIZE = (192, 128)
_MID_TONES = 0.25
# Stops that a highlight gains for each stop over the mid-tones, even if none was held back.
_CONTRAST = 0.6
_DARK = 1e-6


def run(work: Work, options: Options) -> Result:
    if isinstance(options, InverseOptions) and options.look:
        raise ImageError("A bracket's light is measured, so no look applies. Leave `look` out.")
    picture, frames = work.decoder.merged(work.files(), options, lambda: merged(work, options))
    work = replace(work, merged=picture)
    if isinstance(options, TonemapOptions):
        result = tonemap.run(work, options)
    else:
        result = _as_hdr(work, picture, frames, options)
    versions = (x.version for x in (work.tone_mapper, work.inverse) if x)
    version = model_version(PARAMETERS, *versions)
    return result.model_copy(update={"frames": frames, "model_version": version})


def _as_hdr(work: Work, picture: Picture, frames: list[Frame], options: InverseOptions) -> Result:
    stages = work.stages
    writing: dict[str, Any] = {"quality": options.quality, "metadata": options.metadata}
    hdr = scene = fitted(picture.light, picture, options.max_size)
    with stages.stage("model", MODELLED):
        if options.format not in LINEAR_FORMATS:
            plain = TonemapOptions(max_size=options.max_size)
            base = sdr = tonemap.tone_mapped(work, picture.light, picture, plain)
            if options.format == "ultrahdr":
                sdr = base.resized(*size_within(*base.size, GAIN_MAP_PIXELS)).held()
            hdr = _risen(sdr, scene.resized(*sdr.size), options, work.device)
    with stages.stage("encode", 1):
        hdr = stages.followed(hdr)
        if options.format == "ultrahdr":
            file = write_ultrahdr(base, sdr, hdr, picture, headroom=options.headroom, **writing)
        else:
            file = write_hdr(hdr, options.format, picture, **writing)
        measured = [frame.stops or 0 for frame in frames]
        ends = min(*measured, -1), max(*measured, 1)
        stack = [
            Exposure.of(
                write_sdr(_exposed(scene, stops), "jpeg", picture, **writing),
                name=name,
                stops=stops,
            )
            for name, stops in zip(options.extra_files, ends, strict=False)
        ]
    return work.result(file, picture, model_version="", stack=stack)


def _exposed(scene: Raster, stops: float) -> Raster:
    return scene.mapped(lambda strip, _: (strip * np.float32(2**stops)).clip(0, 1))


def _risen(shown: Raster, scene: Raster, options: InverseOptions, device: torch.device) -> Raster:
    """The picture, with what tone mapping took from its highlights given back within headroom."""

    def held_back(picture: Tensor, light: Tensor) -> Tensor:
        return (luminance(light).clamp(min=_DARK) / luminance(picture).clamp(min=_DARK)).log2()

    size = min(_SURVEY_SIZE[0], shown.width), min(_SURVEY_SIZE[1], shown.height)
    picture, light = (reduced(x.sampled(*size), size, device) for x in (shown, scene))
    tones = luminance(picture)
    anchor = held_back(picture, light)[tones <= tones.quantile(0.1).clamp(min=_MID_TONES)].median()
    headroom = max(options.headroom, _DARK)

    def rise(strip: Tensor, rows: slice) -> Tensor:
        tone = luminance(strip).div_(_MID_TONES)
        above = (held_back(strip, tensor(scene.rows(rows), device)) - anchor).clamp_(min=0)
        above += _CONTRAST * tone.clamp(min=1).log2_()
        # It starts gently, and leaves the picture's shadows alone.
        above *= above / (above + 0.5) * tone.clamp_(0, 1)
        return strip.mul_((above * (options.strength / headroom)).tanh_().mul_(headroom).exp2_())

    return mapped(shown, rise, device)
