"""What a batch asks of whatever does its work: this process, or a service."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from pipeline.kinds import Options
from pipeline.kinds.base import IMAGE
from pipeline.result import Result

Progress = Callable[[float], None]


class FileError(Exception):
    """One file cannot be converted, and the batch goes on. A ClickException ends it."""


class Source(NamedTuple):
    field: str
    path: Path


def sources_of(frames: Sequence[Path]) -> list[Source]:
    return [Source(IMAGE.name, frame) for frame in frames]


def for_frames(options: Options, frames: Sequence[Path], **changes: object) -> Options:
    """A lone photo among brackets has no reference frame."""
    return options.model_copy(update=changes | ({} if len(frames) > 1 else {"reference": None}))


class Engine(Protocol):
    def convert(
        self, sources: Sequence[Source], options: Options, on_progress: Progress
    ) -> Result: ...
