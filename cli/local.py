"""Conversion in this process, with no server and no Redis."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cached_property
from typing import TYPE_CHECKING

import click

from cli.engine import FileError, Progress, Source
from imaging.errors import ImageError
from models.errors import DeviceError, WeightsError
from pipeline.admission import OpenFile, admit
from pipeline.catalogue import ModelName
from pipeline.inputs import InputFile
from pipeline.kinds import Options
from pipeline.result import Result
from runtime.memory import loading_for_life
from runtime.settings import SetupError, load_settings

if TYPE_CHECKING:
    from pipeline.core import Pipeline


class LocalEngine:
    def __init__(self, model: ModelName) -> None:
        self.model = model
        try:
            self.settings = load_settings()
        except SetupError as error:
            raise click.ClickException(str(error)) from error

    @cached_property
    def pipeline(self) -> Pipeline:
        """Loaded once, and only when a file is worth it: importing torch takes seconds."""
        with loading_for_life():
            from pipeline.core import Pipeline

        settings = self.settings
        try:
            return Pipeline.load(
                self.model, settings.sd15_source, exact=settings.sd15_exact, device=settings.device
            )
        except (WeightsError, DeviceError) as error:
            raise click.ClickException(str(error)) from error

    def convert(self, sources: Sequence[Source], options: Options, on_progress: Progress) -> Result:
        limit = self.settings.max_pixels
        with _failing_this_file(), ExitStack() as opened:
            files = [
                OpenFile(opened.enter_context(x.open("rb")), field, x.name) for field, x in sources
            ]
            admit(files, options, limit)
        pipeline = self.pipeline
        # OpenEXR prints a warning of its own before the error that gets listed.
        with _failing_this_file(), redirect_stdout(io.StringIO()):
            inputs = [InputFile(path.read_bytes(), field, path.name) for field, path in sources]
            return pipeline.run(inputs, options, max_pixels=limit, on_progress=on_progress)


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
