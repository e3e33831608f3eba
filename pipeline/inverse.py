"""Runs the inverse tone-mapping job."""

from functools import cache
from typing import Any

from imaging.alpha import fitted, visible
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.writing import write_hdr, write_sdr, write_ultrahdr
from models.colour import capped
from models.device import on_all_cores
from models.field import size_within
from models.inverse import Expansion
from pipeline.kinds.inverse import LINEAR_FORMATS, InverseOptions
from pipeline.result import Exposure, Result
from pipeline.stages import DECODED, MODELLED
from pipeline.strips import mapped, tensor
from pipeline.work import Work

GAIN_MAP_PIXELS = 1_000_000


def run(work: Work, options: InverseOptions) -> Result:
    stages, device, inverse = work.stages, work.device, work.inverse
    with stages.stage("decode", DECODED):
        picture = work.picture(options)
    base = picture.base
    assert inverse and base

    @cache
    def expansion() -> Expansion:
        picked = visible(base, picture).sampled(*inverse.working_size(*base.size))
        pixels = tensor(picked.array(), device)
        with on_all_cores():
            return inverse(pixels)

    photo = sdr = fitted(base, picture, options.max_size)
    with stages.stage("model", MODELLED):
        if options.format == "ultrahdr":
            # The photo is kept as it is, so only its gain map's few pixels are expanded.
            sdr = photo.resized(*size_within(*photo.size, GAIN_MAP_PIXELS)).held()
        # A photo's own gain map beats any estimate.
        if picture.has_gain_map:
            hdr = _own_light(work, picture, options).resized(*sdr.size)
        elif options.format in LINEAR_FORMATS:
            hdr = mapped(sdr, expansion().gains.render(sdr.size), device)
        else:
            hdr = mapped(sdr, expansion().display(sdr.size, options.headroom), device)
        exposures = expansion().exposures if options.stack else ()

    with stages.stage("encode", 1):
        hdr = stages.followed(hdr)
        writing: dict[str, Any] = {"quality": options.quality, "metadata": options.metadata}
        if options.format == "ultrahdr":
            file = write_ultrahdr(photo, sdr, hdr, picture, headroom=options.headroom, **writing)
        else:
            file = write_hdr(hdr, options.format, picture, **writing)
        stack = []
        for exposure in exposures:
            light = mapped(photo, exposure.render(photo.size), device)
            shot = write_sdr(light, "jpeg", picture, **writing)
            stack.append(Exposure.of(shot, name=exposure.name, stops=exposure.stops))
    return work.result(file, picture, model_version=inverse.version, stack=stack)


def _own_light(work: Work, picture: Picture, options: InverseOptions) -> Raster:
    light = fitted(picture.light, picture, options.max_size)
    if options.format in LINEAR_FORMATS:
        return light
    return mapped(light, lambda strip, _: capped(strip, 2**options.headroom), work.device)
