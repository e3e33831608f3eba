"""One job in hand: its files, the models, and its progress."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch

from imaging.picture import Encoded, Picture
from models.inverse import InverseToneMapper
from models.tonemap.mapper import ToneMapper
from models.tonemap.tone_map import ToneMap
from pipeline.decoding import Decoder
from pipeline.inputs import InputFile
from pipeline.kinds import Options
from pipeline.kinds.base import IMAGE, FileField
from pipeline.result import Result
from pipeline.stages import Stages


@dataclass(frozen=True)
class Work:
    inputs: Sequence[InputFile]
    max_pixels: int
    stages: Stages
    device: torch.device
    tone_mapper: ToneMapper
    inverse: InverseToneMapper | None
    decoder: Decoder
    last_tone_map: dict[Hashable, ToneMap]
    """Of kept uploads, by all that it depends on."""
    merged: Picture | None = None
    """What a bracket's frames gave, which then stands for them."""

    def files(self, field: FileField = IMAGE) -> list[InputFile]:
        return [file for file in self.inputs if file.field == field.name]

    def picture(self, options: Options, enough: int | None = None) -> Picture:
        """`enough` is the longest side of any copy that the job will ask for."""
        if self.merged:
            return self.merged
        (file,) = self.files()
        return self.decoder(file, options, self.max_pixels, enough)

    def result(self, file: Encoded, source: Picture, **fields: Any) -> Result:
        fields = {
            "stack": [],
            "used_gain_map": source.has_gain_map,
            "ignored_gain_map": source.unused_gain_map,
            "input": asdict(source.interpretation),
        } | fields
        return Result.of(file, seconds=self.stages.seconds, **fields)
