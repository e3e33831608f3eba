"""A job's stages: their times, and the progress through them."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from imaging.raster import Floats, Raster

# Shares of a job's progress. The last strip is followed by the encoder's own work.
DECODED, MODELLED, RENDERED = 0.1, 0.7, 0.95


class Stages:
    """An exception from `on_progress` stops the job."""

    def __init__(self, on_progress: Callable[[float], None]) -> None:
        self.seconds: dict[str, float] = {}
        self._on_progress = on_progress
        self._progress = 0.0
        self._reporting = threading.Lock()

    @contextmanager
    def stage(self, name: str, ends_at: float) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - began
        self._report(ends_at)

    def report_model(self, share: float) -> None:
        self._report(DECODED + share * (MODELLED - DECODED))

    def followed(self, image: Raster) -> Raster:
        """The same image, reporting each strip that a writer takes."""

        def report(strip: Floats, rows: slice) -> Floats:
            self._report(MODELLED + rows.stop / image.height * (RENDERED - MODELLED))
            return strip

        return image.mapped(report)

    def _report(self, progress: float) -> None:
        # Strips end out of order, on several threads.
        with self._reporting:
            self._progress = max(self._progress, progress)
            self._on_progress(self._progress)
