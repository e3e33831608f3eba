"""The models, by the names that options, workers and queues know them by. Needs no torch."""

from dataclasses import dataclass
from typing import Literal

ModelName = Literal["compact", "sd15"]
DEFAULT_MODEL: ModelName = "compact"


@dataclass(frozen=True)
class ModelEntry:
    """What one worker holds. Loaders are named, not imported, as `module:function`."""

    tone_mapper: str
    inverse: str | None = None
    how_to_serve: str | None = None
    """For a model that is not bundled, whose worker may therefore never come."""


MODELS: dict[ModelName, ModelEntry] = {
    "compact": ModelEntry(
        "models.tonemap.compact.backbone:CompactBackbone", "models.inverse:InverseToneMapper.load"
    ),
    "sd15": ModelEntry(
        "models.tonemap.sd15:load",
        how_to_serve="Convert the checkpoint with `dodgeburn import-checkpoint FILE`, set "
        "DODGEBURN_SD15_SOURCE (or --source) to its folder or hub id, and start "
        "`dodgeburn worker --model sd15`.",
    ),
}
