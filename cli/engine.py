"""What a batch asks of whatever does its work: this process, or a service."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from pipeline.result import Result

Progress = Callable[[float], None]


class FileError(Exception):
    """One file cannot be converted, and the batch goes on. A ClickException ends it."""


class Source(NamedTuple):
    field: str
    path: Path


class Engine(Protocol):
    def convert(self, sources: Sequence[Source], on_progress: Progress) -> Result: ...
