"""Runs the tone-mapping job."""

from collections.abc import Hashable
from dataclasses import replace

import torch

from imaging.alpha import fitted, visible
from imaging.errors import ImageError
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_sdr
from models.tonemap.infrared import fuse, infrared_gain
from models.tonemap.mapper import Controls
from models.tonemap.tone_map import Rendition, ToneMap
from pipeline.kinds.tonemap import LOOK, NIR, TonemapOptions
from pipeline.result import Result
from pipeline.stages import DECODED, MODELLED
from pipeline.strips import mapped, reduced, tensor
from pipeline.work import Work

NOISE_ROWS = 12
HELD_PIXELS = 8_000_000
APPLIED_LATER = {"exposure", "saturation", "quality", "metadata"}


def run(work: Work, options: TonemapOptions) -> Result:
    stages = work.stages
    with stages.stage("decode", DECODED):
        picture = work.picture(options, _enough(work, options))
        scene = picture.light
        for nir in work.files(NIR):
            scene = _fused(scene, read(nir.data, max_pixels=work.max_pixels).light, work.device)
    with stages.stage("model", MODELLED):
        shown, look = _shown_and_look(work, scene, picture, options)
    with stages.stage("encode", 1):
        file = write_sdr(
            stages.followed(shown),
            options.format,
            picture,
            quality=options.quality,
            metadata=options.metadata,
        )
    return work.result(file, picture, model_version=work.tone_mapper.version, look=look)


def tone_mapped(work: Work, scene: Raster, picture: Picture, options: TonemapOptions) -> Raster:
    """`scene`, which is `picture`'s light, as display light within `max_size`."""
    return _shown_and_look(work, scene, picture, options)[0]


def _shown_and_look(
    work: Work, scene: Raster, picture: Picture, options: TonemapOptions
) -> tuple[Raster, str | None]:
    mapper, size = work.tone_mapper, scene.size
    controls = Controls(
        **options.model_dump(include={"exposure", "detail", "saturation", "steps", "seed"}),
        even=options.metering == "even",
        white_balance=options.white_balance == "auto",
        # With a gain map it is an HDR scene, and must give the picture that an EXR of it would.
        is_photo=picture.base is scene,
        look=LOOK.decode(options.look) if options.look else None,
    )
    working, whole = mapper.backbone.working_size(*size), scene
    scene = fitted(whole, picture, options.max_size)
    if scene is not whole and scene.width * scene.height <= HELD_PIXELS:
        scene = scene.held()
        # One trip through the full-size pixels then serves the model too.
        if scene.width >= 2 * working[0] and scene.height >= 2 * working[1]:
            whole = scene
    key = _key(work, options)
    tone_map: ToneMap | Rendition
    if earlier := work.last_tone_map.get(key):
        tone_map = replace(earlier, controls=controls)
    else:
        small = reduced(visible(whole, picture), working, work.device)
        rows = scene.sampled(scene.width, min(scene.height, NOISE_ROWS)).array()
        report = work.stages.report_model
        tone_map = mapper(small, size, controls, report, rows=tensor(rows, work.device))
        if key and isinstance(tone_map, ToneMap):
            work.last_tone_map.clear()
            work.last_tone_map[key] = tone_map
    look = LOOK.encode(tone_map.look) if tone_map.look else None
    return mapped(scene, tone_map.render(scene.size), work.device), look


def _key(work: Work, options: TonemapOptions) -> Hashable:
    """What a tone map depends on. None unless the upload is kept, and so may come again."""
    identities = tuple(file.identity for file in work.inputs)
    if not all(identities):
        return None
    return identities, options.model_dump_json(exclude=APPLIED_LATER)


def _enough(work: Work, options: TonemapOptions) -> int | None:
    """The longest side of any copy that the job needs, if that is not the whole image."""
    if options.max_size is None or options.format == "ultrahdr" or work.files(NIR):
        return None
    return max(options.max_size, *work.tone_mapper.backbone.working_size(1_000_000, 1))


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
