"""Refuses from the headers alone what a job would refuse, before it costs a queue or a model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from imaging.errors import AlreadyHdrError, ImageError, TooManyPixelsError
from imaging.reading import probe
from pipeline.kinds import KINDS, Options
from pipeline.kinds.base import IMAGE


class OpenFile(NamedTuple):
    file: BinaryIO
    field: str = IMAGE.name
    filename: str | None = None


def admit(files: Sequence[OpenFile], options: Options, max_pixels: int) -> None:
    for file, field, _ in files:
        with naming(None if field == IMAGE.name else field):
            header = probe(file)
            if header.pixels > max_pixels:
                raise TooManyPixelsError(header.pixels, max_pixels)
            if header.hdr and not KINDS[options.kind].takes_hdr:
                raise AlreadyHdrError


@contextmanager
def naming(file: str | None) -> Iterator[None]:
    """Says which of several files an error is about."""
    try:
        yield
    except ImageError as error:
        if file:
            error.args = (f"{file}: {error}",)
        raise
