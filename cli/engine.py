"""What a batch asks of whatever does its work: this process, or a service."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

Progress = Callable[[float], None]


class FileError(Exception):
    """One file cannot be converted, and the batch goes on. A ClickException ends it."""


class Converted(NamedTuple):
    image: bytes
    stack: dict[str, bytes]


class Engine(Protocol):
    def convert(self, source: Path, on_progress: Progress) -> Converted: ...
