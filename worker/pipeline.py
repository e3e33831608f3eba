"""Bytes and options in, bytes out: what the worker and the local commands both run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor

from imaging.alpha import fitted, visible
from imaging.errors import AlreadyHdrError, ImageError
from imaging.metadata import Policy
from imaging.picture import Encoded, Picture
from imaging.raster import Floats, Raster
from imaging.reading import read
from imaging.writing import write_hdr, write_sdr, write_ultrahdr
from jobs.options import InverseOptions, Options, TonemapOptions
from models.colour import capped
from models.device import best_device, on_all_cores
from models.enlarge import size_within
from models.inverse import Expansion, InverseToneMapper
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.infrared import fuse, infrared_gain
from models.tonemap.mapper import Controls, ToneMapper
from worker.stages import DECODED, MODELLED, Stages

LINEAR_FORMATS = {"exr", "hdr", "tiff"}
GAIN_MAP_PIXELS = 1_000_000
# A GPU wants few launches and copies, and enough strips that codecs work while it does.
DEVICE_STRIP_PIXELS = 1_000_000

StripFunction = Callable[[Tensor, slice], Tensor]


class Writing(TypedDict):
    quality: int
    metadata: Policy


@dataclass(frozen=True)
class Exposure:
    name: str
    stops: float
    image: Encoded


@dataclass(frozen=True)
class Outcome:
    image: Encoded
    model_version: str
    used_gain_map: bool
    seconds: dict[str, float]
    stack: list[Exposure] = field(default_factory=list)


class Pipeline:
    def __init__(
        self, model: str, tone_mapper: ToneMapper, inverse: InverseToneMapper | None = None
    ) -> None:
        self.tone_mapper = tone_mapper
        self.inverse = inverse
        self.device = str(tone_mapper.backbone.device)
        self.versions = {model: tone_mapper.backbone.version}
        if inverse:
            self.versions["inverse"] = inverse.version

    @classmethod
    def load(
        cls, model: str = "compact", source: str | None = None, *, exact: bool = False
    ) -> "Pipeline":
        """`compact` loads both bundled models. `source` and `exact` are for `sd15`."""
        device = best_device()
        if model == "compact":
            return cls(model, ToneMapper(CompactBackbone(device)), InverseToneMapper.load(device))
        from models.tonemap import sd15

        return cls(model, ToneMapper(sd15.load(source or "", device, exact=exact)))

    def warm_up(self) -> None:
        """Run each job once, so that the first real one is as fast as the rest."""
        ramp = np.linspace(0, 1, 48 * 64 * 3, dtype=np.float32).reshape(48, 64, 3)
        light = Raster.of(ramp)
        photo = write_sdr(light, "jpeg", Picture(light)).data
        self.run(photo, TonemapOptions(steps=2))
        if self.inverse:
            self.run(photo, InverseOptions())

    @torch.inference_mode()
    def run(
        self,
        data: bytes,
        options: Options,
        *,
        nir: bytes | None = None,
        max_pixels: int = 200_000_000,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> Outcome:
        stages = Stages(on_progress)
        with stages.stage("decode", DECODED):
            layer = options.layer if isinstance(options, TonemapOptions) else None
            picture = read(data, layer=layer, max_pixels=max_pixels)
            infrared = None if nir is None else read(nir, max_pixels=max_pixels).light
        if isinstance(options, TonemapOptions):
            return self._tonemap(picture, infrared, options, stages)
        return self._inverse_tonemap(picture, options, stages)

    def _tonemap(
        self, picture: Picture, infrared: Raster | None, options: TonemapOptions, stages: Stages
    ) -> Outcome:
        backbone = self.tone_mapper.backbone
        controls = Controls(
            options.exposure, options.detail, options.saturation, options.steps, options.seed
        )
        with stages.stage("model", MODELLED):
            scene = picture.light if infrared is None else self._fused(picture.light, infrared)
            reduced = self._reduced(visible(scene, picture), backbone.working_size(*scene.size))
            with on_all_cores():
                tone_map = self.tone_mapper(reduced, scene.size, controls, stages.report_model)
        with stages.stage("encode", 1):
            scene = fitted(scene, picture, options.max_size)
            shown = self._mapped(scene, partial(tone_map.apply, height=scene.height))
            image = write_sdr(
                stages.followed(shown),
                options.format,
                picture,
                quality=options.quality,
                metadata=options.metadata,
            )
        return Outcome(image, backbone.version, picture.has_gain_map, stages.seconds)

    def _inverse_tonemap(
        self, picture: Picture, options: InverseOptions, stages: Stages
    ) -> Outcome:
        inverse, base = self.inverse, picture.base
        if inverse is None:
            raise RuntimeError("This worker holds no inverse tone mapper.")
        if base is None:
            raise AlreadyHdrError

        @cache
        def expansion() -> Expansion:
            picked = visible(base, picture).sampled(*inverse.working_size(*base.size))
            pixels = self._tensor(picked.array())
            with on_all_cores():
                return inverse(pixels)

        photo = sdr = fitted(base, picture, options.max_size)
        with stages.stage("model", MODELLED):
            if options.format == "ultrahdr":
                # The photo is kept as it is, so only its gain map's few pixels are expanded.
                sdr = photo.resized(*size_within(*photo.size, GAIN_MAP_PIXELS)).held()
            # A photo's own gain map beats any estimate.
            if picture.has_gain_map:
                hdr = self._own_light(picture, options).resized(*sdr.size)
            elif options.format in LINEAR_FORMATS:
                hdr = self._mapped(sdr, expansion().gains.render(sdr.size))
            else:
                hdr = self._mapped(sdr, expansion().display(sdr.size, options.headroom))
            exposures = expansion().exposures if options.stack else ()

        with stages.stage("encode", 1):
            hdr = stages.followed(hdr)
            writing: Writing = {"quality": options.quality, "metadata": options.metadata}
            if options.format == "ultrahdr":
                image = write_ultrahdr(
                    photo, sdr, hdr, picture, headroom=options.headroom, **writing
                )
            else:
                image = write_hdr(hdr, options.format, picture, **writing)
            stack = []
            for exposure in exposures:
                light = self._mapped(photo, exposure.render(photo.size))
                shot = write_sdr(light, "jpeg", picture, **writing)
                stack.append(Exposure(exposure.name, exposure.stops, shot))
        return Outcome(image, inverse.version, picture.has_gain_map, stages.seconds, stack)

    def _own_light(self, picture: Picture, options: InverseOptions) -> Raster:
        light = fitted(picture.light, picture, options.max_size)
        if options.format in LINEAR_FORMATS:
            return light
        return self._mapped(light, lambda strip, _: capped(strip, 2**options.headroom))

    def _fused(self, scene: Raster, infrared: Raster) -> Raster:
        if infrared.size != scene.size:
            raise ImageError(
                f"The near-infrared image is {infrared.width}x{infrared.height} and the visible "
                f"one {scene.width}x{scene.height}. They must be aligned and of one size."
            )
        gain = infrared_gain(*(self._reduced(image, (64, 64)) for image in (scene, infrared)))
        return self._mapped(
            scene, lambda strip, rows: fuse(strip, self._tensor(infrared.rows(rows)), gain)
        )

    def _reduced(self, image: Raster, size: tuple[int, int]) -> Tensor:
        width, height = map(min, size, image.size)
        return self._tensor(image.resized(width, height).array())

    def _mapped(self, image: Raster, function: StripFunction) -> Raster:
        # Strips run on other threads, and inference mode belongs to a thread.
        @torch.inference_mode()
        def change(strip: Floats, rows: slice) -> Floats:
            return function(self._tensor(strip), rows).cpu().numpy()

        changed = image.mapped(change)
        if self.device != "cpu":
            changed.strip_height = max(1, DEVICE_STRIP_PIXELS // image.width)
        return changed

    def _tensor(self, array: Floats) -> Tensor:
        return torch.from_numpy(array).to(self.device)
