"""Conversion in this process, with no server and no Redis."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cli.engine import Converted, FileError, Progress, needing_worker_extra
from imaging.errors import AlreadyHdrError, ImageError, TooManyPixelsError
from imaging.reading import probe
from jobs.options import Options, TonemapOptions
from jobs.settings import SetupError, load_settings
from models.errors import WeightsError
from worker.memory import loading_for_life

if TYPE_CHECKING:
    from worker.pipeline import Pipeline


class LocalEngine:
    def __init__(self, options: Options, nir: Path | None) -> None:
        self.options = options
        self.nir = nir
        try:
            self.settings = load_settings()
        except SetupError as error:
            raise click.ClickException(str(error)) from error

    @cached_property
    def pipeline(self) -> "Pipeline":
        """Loaded once, and only when a file is worth it: importing torch takes seconds."""
        with needing_worker_extra(), loading_for_life():
            from worker.pipeline import Pipeline

        model = self.options.model if isinstance(self.options, TonemapOptions) else "compact"
        try:
            return Pipeline.load(model, self.settings.sd15_source, exact=self.settings.sd15_exact)
        except WeightsError as error:
            raise click.ClickException(str(error)) from error

    def convert(self, source: Path, on_progress: Progress) -> Converted:
        with _failing_this_file():
            self._check_header(source)
        pipeline = self.pipeline
        # OpenEXR prints a warning of its own before the error that gets listed.
        with _failing_this_file(), redirect_stdout(io.StringIO()):
            outcome = pipeline.run(
                source.read_bytes(),
                self.options,
                nir=self.nir.read_bytes() if self.nir else None,
                max_pixels=self.settings.max_pixels,
                on_progress=on_progress,
            )
        return Converted(outcome.image.data, {x.name: x.image.data for x in outcome.stack})

    def _check_header(self, source: Path) -> None:
        with source.open("rb") as file:
            header = probe(file)
        if header.pixels > self.settings.max_pixels:
            raise TooManyPixelsError(header.pixels, self.settings.max_pixels)
        if header.hdr and self.options.kind == "inverse-tonemap":
            raise AlreadyHdrError


@contextmanager
def _failing_this_file() -> Iterator[None]:
    try:
        yield
    except (ImageError, OSError) as error:
        raise FileError(str(error)) from error
    except MemoryError as error:
        raise FileError("There is not enough memory for this image.") from error
    except Exception as error:  # a codec's or the GPU's own, which must not cost the other files
        raise FileError(f"{type(error).__name__}: {error}") from error
