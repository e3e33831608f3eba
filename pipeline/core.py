"""Files and options in, a result out: what workers, local commands and benchmarks all run."""

import logging
from collections.abc import Callable, Hashable, Sequence
from io import BytesIO
from pkgutil import resolve_name

import numpy as np
import torch

from imaging.limits import DEFAULT_MAX_PIXELS
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.writing import write_sdr
from models.device import best_device, keep_to_one_thread
from models.errors import DeviceError, WeightsError
from models.inverse import InverseToneMapper
from models.tonemap.mapper import ToneMapper
from models.tonemap.tone_map import ToneMap
from pipeline.admission import OpenFile, admit
from pipeline.catalogue import DEFAULT_MODEL, MODELS, ModelName
from pipeline.decoding import Decoder
from pipeline.inputs import InputFile
from pipeline.kinds import KINDS, InverseOptions, Options, TonemapOptions
from pipeline.result import Result
from pipeline.stages import Stages
from pipeline.work import Work

log = logging.getLogger("dodgeburn.pipeline")

BRACKET_RUNNER = "pipeline.bracket:run"


class Pipeline:
    def __init__(
        self,
        tone_mapper: ToneMapper,
        inverse: InverseToneMapper | None = None,
        model: ModelName = DEFAULT_MODEL,
    ) -> None:
        self.tone_mapper = tone_mapper
        self.inverse = inverse
        self._decoder = Decoder()
        self._last_tone_map: dict[Hashable, ToneMap] = {}
        self.device = str(tone_mapper.backbone.device)
        self.versions: dict[str, str] = {model: tone_mapper.version}
        if inverse:
            self.versions["inverse"] = inverse.version

    @classmethod
    def load(
        cls,
        model: ModelName = DEFAULT_MODEL,
        source: str | None = None,
        *,
        exact: bool = False,
        device: str | None = None,
    ) -> "Pipeline":
        """`source` and `exact` are for a model that is not bundled.

        With no `device`, an accelerator is taken only if the jobs run on it.
        """
        entry = MODELS[model]
        imported = {"source": source or "", "exact": exact} if entry.how_to_serve else {}

        def on(place: torch.device) -> Pipeline:
            backbone = resolve_name(entry.tone_mapper)(device=place, **imported)
            inverse = resolve_name(entry.inverse)(place) if entry.inverse else None
            return cls(ToneMapper(backbone), inverse, model)

        if (wanted := device or str(best_device())) != "cpu":
            try:
                pipeline = on(torch.device(wanted))
                pipeline.warm_up()
                return pipeline
            except WeightsError:
                raise
            except Exception as error:  # drivers and missing operations raise all sorts
                cause = f"The models do not run on {wanted} ({type(error).__name__}: {error})."
                if device:
                    raise DeviceError(f"{cause} Mend that, or set DODGEBURN_DEVICE=cpu.") from error
                log.warning("%s Using the CPU.", cause)
        return on(torch.device("cpu"))

    def warm_up(self) -> None:
        """Run each job once, so that the first real one is as fast as the rest."""
        photo = sample_photo()
        self.run(photo, TonemapOptions(steps=2))
        if self.inverse:
            self.run(photo, InverseOptions())
            self.run(photo, InverseOptions(format="ultrahdr"))

    @torch.inference_mode()
    def run(
        self,
        inputs: bytes | Sequence[InputFile],
        options: Options,
        *,
        max_pixels: int = DEFAULT_MAX_PIXELS,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> Result:
        """Bytes alone are the one image."""
        keep_to_one_thread()
        files = [InputFile(inputs)] if isinstance(inputs, bytes) else inputs
        kind, device = KINDS[options.kind], torch.device(self.device)
        admit([OpenFile(BytesIO(x.data), x.field, x.filename) for x in files], options, max_pixels)
        work = Work(
            files,
            max_pixels,
            Stages(on_progress),
            device,
            self.tone_mapper,
            self.inverse,
            self._decoder,
            self._last_tone_map,
        )
        result: Result = resolve_name(BRACKET_RUNNER if len(work.files()) > 1 else kind.runner)(
            work, options
        )
        return result


def sample_photo() -> bytes:
    light = Raster.of(np.linspace(0, 1, 48 * 64 * 3).reshape(48, 64, 3))
    return write_sdr(light, "jpeg", Picture(light)).data
