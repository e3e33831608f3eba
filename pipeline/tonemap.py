"""Runs the tone-mapping job."""

import torch

from imaging.alpha import fitted, visible
from imaging.errors import ImageError
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_sdr
from models.device import on_all_cores
from models.tonemap.infrared import fuse, infrared_gain
from models.tonemap.mapper import Controls
from pipeline.kinds.tonemap import NIR, TonemapOptions
from pipeline.result import Result
from pipeline.stages import DECODED, MODELLED
from pipeline.strips import mapped, reduced, tensor
from pipeline.work import Work


def run(work: Work, options: TonemapOptions) -> Result:
    stages = work.stages
    with stages.stage("decode", DECODED):
        picture = work.picture(options)
        scene = picture.light
        for nir in work.files(NIR):
            scene = _fused(scene, read(nir.data, max_pixels=work.max_pixels).light, work.device)
    with stages.stage("model", MODELLED):
        shown = tone_mapped(work, scene, picture, options)
    with stages.stage("encode", 1):
        file = write_sdr(
            stages.followed(shown),
            options.format,
            picture,
            quality=options.quality,
            metadata=options.metadata,
        )
    return work.result(file, picture, model_version=work.tone_mapper.version)


def tone_mapped(work: Work, scene: Raster, picture: Picture, options: TonemapOptions) -> Raster:
    """`scene`, which is `picture`'s light, as display light within `max_size`."""
    mapper = work.tone_mapper
    controls = Controls(
        options.exposure, options.detail, options.saturation, options.steps, options.seed
    )
    small = reduced(visible(scene, picture), mapper.backbone.working_size(*scene.size), work.device)
    with on_all_cores():
        tone_map = mapper(small, scene.size, controls, work.stages.report_model)
    scene = fitted(scene, picture, options.max_size)
    return mapped(scene, tone_map.render(scene.size), work.device)


def _fused(scene: Raster, infrared: Raster, device: torch.device) -> Raster:
    if infrared.size != scene.size:
        raise ImageError(
            f"The near-infrared image is {infrared.width}x{infrared.height} and the visible "
            f"one {scene.width}x{scene.height}. They must be aligned and of one size."
        )
    gain = infrared_gain(*(reduced(image, (64, 64), device) for image in (scene, infrared)))
    return mapped(
        scene, lambda strip, rows: fuse(strip, tensor(infrared.rows(rows), device), gain), device
    )
