"""Refuses from the headers alone what a job would refuse, before it costs a queue or a model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from statistics import mode
from typing import Any, BinaryIO, NamedTuple

from imaging.errors import AlreadyHdrError, ImageError
from imaging.picture import Header
from imaging.reading import probe
from pipeline.kinds import KINDS, Options
from pipeline.kinds.base import IMAGE


class OpenFile(NamedTuple):
    file: BinaryIO
    field: str = IMAGE.name
    filename: str | None = None


def admit(files: Sequence[OpenFile], options: Options, max_pixels: int) -> None:
    frames = [file for file in files if file.field == IMAGE.name]
    if len(frames) > IMAGE.most:
        name = frame_name(frames[IMAGE.most].filename, IMAGE.most)
        raise ImageError(f"{name}: A bracket has at most {IMAGE.most} frames.")
    if (options.reference or 1) > len(frames):
        raise ImageError(
            f"reference={options.reference}, and the last file is number {len(frames)}."
        )
    for extra in files:
        if extra.field != IMAGE.name:
            with naming(extra.field):
                _header(extra, {}, max_pixels)
    if len(frames) > 1:
        _admit_bracket(frames, options, max_pixels)
    elif _header(frames[0], options.decoding, max_pixels).hdr and not KINDS[options.kind].takes_hdr:
        raise AlreadyHdrError


def frame_name(filename: str | None, index: int) -> str:
    return filename or f"file {index + 1}"


def _admit_bracket(frames: Sequence[OpenFile], options: Options, max_pixels: int) -> None:
    names = [frame_name(frame.filename, index) for index, frame in enumerate(frames)]
    sizes = []
    for name, frame in zip(names, frames, strict=True):
        with naming(name):
            header = _header(frame, options.decoding, max_pixels)
            if header.hdr and header.format != "raw":
                raise ImageError(
                    "It is already HDR, and a bracket's frames are photos or raw files."
                )
        sizes.append(f"{header.width}x{header.height}")
    usual = mode(sizes)
    for name, size in zip(names, sizes, strict=True):
        if size != usual:
            raise ImageError(
                f"{name}: It is {size}, and {names[sizes.index(usual)]} is {usual}. "
                "A bracket's frames have one size."
            )


def _header(upload: OpenFile, decoding: dict[str, Any], max_pixels: int) -> Header:
    # A layer of a file that has none is the job's to refuse.
    if decoding.get("layer") and not probe(upload.file).layers:
        decoding = decoding | {"layer": None}
    return probe(upload.file, max_pixels=max_pixels, **decoding)


@contextmanager
def naming(file: str | None) -> Iterator[None]:
    """Says which of several files an error is about."""
    try:
        yield
    except ImageError as error:
        if file:
            error.args = (f"{file}: {error}",)
        raise
