"""What a batch asks of whatever does its work: this process, or a service."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

import click

Progress = Callable[[float], None]


class FileError(Exception):
    """One file cannot be converted, and the batch goes on. A ClickException ends it."""


@contextmanager
def needing_worker_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(f"This needs the extra dodgeburn[worker]: {error}.") from error


class Converted(NamedTuple):
    image: bytes
    stack: dict[str, bytes]


class Engine(Protocol):
    def convert(self, source: Path, on_progress: Progress) -> Converted: ...
