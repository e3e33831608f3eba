"""Runs the inverse tone-mapping job."""

from typing import Any

from torch import Tensor

from imaging.alpha import fitted, visible
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.writing import write_hdr, write_sdr, write_ultrahdr
from models.colour import capped, luminance
from models.field import size_within
from models.inverse import Expansion, Look
from models.tonemap.panorama import is_full_circle
from pipeline.kinds.inverse import LINEAR_FORMATS, LOOK, InverseOptions
from pipeline.result import Exposure, Result
from pipeline.stages import DECODED, MODELLED
from pipeline.strips import mapped, tensor
from pipeline.work import Work

GAIN_MAP_PIXELS = 1_000_000
# Pixels on the long side: a quarter of a 12 MP photo's, as in phones' own maps.
GAIN_MAP_SIDE = 1000
# Keeps the gain of black finite.
_BLACK = 1e-4


def run(work: Work, options: InverseOptions) -> Result:
    stages, device, linear = work.stages, work.device, options.format in LINEAR_FORMATS
    with stages.stage("decode", DECODED):
        # Every display format is decided on the same small decode, and so shows the same picture.
        enough = max(GAIN_MAP_SIDE, options.max_size or 0)
        picture = work.picture(options, None if linear and not options.max_size else enough)
    base = picture.base
    assert work.inverse and base

    photo = sdr = fitted(base, picture, options.max_size)
    with stages.stage("model", MODELLED):
        look, expansion = _modelled(work, base, picture, options)
        if options.format == "ultrahdr":
            # The photo is kept as it is, so only its gain map's few pixels are expanded.
            sdr = photo.resized(*size_within(*(photo.draft or photo).size, GAIN_MAP_PIXELS)).held()
        # A photo's own gain map beats any estimate.
        if picture.has_gain_map or not expansion:
            hdr = _own_light(work, picture, sdr, options)
        elif linear:
            hdr = mapped(sdr, expansion.gains.render(sdr.size), device)
        else:
            hdr = mapped(
                sdr, expansion.display(sdr.size, options.headroom, options.strength), device
            )

    with stages.stage("encode", 1):
        hdr = stages.followed(hdr)
        writing: dict[str, Any] = {"quality": options.quality, "metadata": options.metadata}
        if options.format == "ultrahdr":
            file = write_ultrahdr(photo, sdr, hdr, picture, headroom=options.headroom, **writing)
        else:
            file = write_hdr(hdr, options.format, picture, **writing)
        stack = []
        for exposure in expansion.exposures if expansion and options.stack else ():
            light = mapped(photo, exposure.render(photo.size), device)
            shot = write_sdr(light, "jpeg", picture, **writing)
            stack.append(Exposure.of(shot, name=exposure.name, stops=exposure.stops))
    return work.result(file, picture, model_version=work.inverse.version, stack=stack, look=look)


def _modelled(
    work: Work, base: Raster, picture: Picture, options: InverseOptions
) -> tuple[str, Expansion | None]:
    """The look, and the expansion if the job has a use for one."""
    inverse, expanded = work.inverse, options.stack or not picture.has_gain_map
    assert inverse
    if options.look and not expanded:
        return options.look, None
    picked = visible(base, picture).sampled(*inverse.working_size(*base.size))
    pixels = tensor(picked.array(), work.device)
    if not expanded:
        return LOOK.encode(inverse.look(pixels).values()), None
    given = Look.of(LOOK.decode(options.look), work.device) if options.look else None
    stops = (luminance(pixels)[..., 0].clamp(min=0) + _BLACK).log2()
    expansion = inverse(pixels, given, full_circle=is_full_circle(stops, base.size))
    return options.look or LOOK.encode(expansion.look.values()), expansion


def _own_light(work: Work, picture: Picture, sdr: Raster, options: InverseOptions) -> Raster:
    light = fitted(picture.light, picture, options.max_size).resized(*sdr.size)
    if options.format in LINEAR_FORMATS:
        return light

    def shown(strip: Tensor, rows: slice) -> Tensor:
        if options.strength != 1:
            photo = tensor(sdr.rows(rows), work.device)
            gain = (strip.abs() + _BLACK) / (photo.abs() + _BLACK)
            strip = photo * gain**options.strength
        return capped(strip, 2**options.headroom)

    return mapped(light, shown, work.device)
