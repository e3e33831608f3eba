"""Images whose rows are made on demand, so that nobody holds a full-size float32 copy."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Samples = NDArray[Any]

# Small enough that a strip stays in cache, large enough that Python's share of the time is slight.
STRIP_PIXELS = 192_000
_MAX_THREADS = 8
# The table of weights grows with the square of the rows that are resized at once.
_RESIZE_ROWS = 32

_thread = threading.local()


def thread_count() -> int:
    """How many threads the strip loop and the codecs use."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_THREADS)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count(), "strip", lambda: setattr(_thread, "pooled", True))


os.register_at_fork(after_in_child=_pool.cache_clear)


def once[T](make: Callable[[], T]) -> Callable[[], T]:
    """Like `cache`, but strips that ask together wait for one result."""
    lock, cached = threading.Lock(), cache(make)

    def get() -> T:
        with lock:
            return cached()

    return get


def _spans(start: int, stop: int, step: int) -> list[slice]:
    return [slice(top, min(top + step, stop)) for top in range(start, stop, step)]


def each_span[T](run: Callable[[slice], T], height: int, step: int) -> list[T]:
    """Call `run(rows)` on every `step` rows, in parallel, and list the results in order."""
    spans = _spans(0, height, step)
    # A pool thread that waited for its own pool could wait for ever.
    if len(spans) == 1 or getattr(_thread, "pooled", False):
        return [run(rows) for rows in spans]
    return list(_pool().map(run, spans))


def _evenly(count: int, length: int) -> Samples:
    return (2 * np.arange(count) + 1) * length // (2 * count)


class Raster:
    """An upright image in linear BT.709 light.

    `rows` gets a slice with both ends inside the image and returns those rows as a fresh,
    contiguous float32 array of shape (h, width, 3). It is called from several threads at once.
    """

    def __init__(self, width: int, height: int, rows: Callable[[slice], Floats]) -> None:
        self.width = width
        self.height = height
        self.strip_height = max(1, STRIP_PIXELS // width)
        self.draft: Raster | None = None
        """A smaller copy that came cheaply, from which still smaller ones are made."""
        self._rows = rows

    @classmethod
    def of(cls, array: Samples) -> "Raster":
        height, width = array.shape[:2]
        return cls(width, height, lambda rows: np.array(array[rows], np.float32, order="C"))

    @classmethod
    def deferred(
        cls, size: tuple[int, int], make: Callable[[], "Raster"], draft: "Raster"
    ) -> "Raster":
        """An image that is made only if more is asked of it than `draft` holds."""
        raster = cls(*size, lambda rows: make().rows(rows))
        raster.draft = draft
        return raster

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def rows(self, rows: slice) -> Floats:
        start, stop, _ = rows.indices(self.height)
        return self._rows(slice(start, stop))

    def each_strip[T](self, visit: Callable[[Floats, slice], T], height: int = 0) -> list[T]:
        """Call `visit(strip, rows)` on every strip, in parallel, and list the results in order."""
        step = height or self.strip_height
        return each_span(lambda rows: visit(self._rows(rows), rows), self.height, step)

    def collect(self, convert: Callable[[Floats, slice], Samples], into: Samples) -> Samples:
        """Fill the rows of `into` with `convert(strip, rows)`."""
        self.each_strip(lambda strip, rows: np.copyto(into[rows], convert(strip, rows)))
        return into

    def array(self) -> Floats:
        return self.collect(lambda strip, _: strip, np.empty((self.height, self.width, 3), "f4"))

    def held(self) -> "Raster":
        """The same image computed once and kept: for a small one that is read again."""
        return Raster.of(self.array())

    def mapped(self, change: Callable[[Floats, slice], Floats]) -> "Raster":
        """This image with `change(strip, rows)` applied, which may overwrite the strip."""
        changed = Raster(self.width, self.height, lambda rows: change(self._rows(rows), rows))
        changed.strip_height = self.strip_height
        return changed

    def fitted(self, max_size: int | None) -> "Raster":
        """This image, shrunk if need be until its longer side is at most `max_size`."""
        scale = min(1.0, max_size / max(self.size)) if max_size else 1.0
        return self.resized(max(1, round(self.width * scale)), max(1, round(self.height * scale)))

    def resized(self, width: int, height: int) -> "Raster":
        """The area average at another size, computed each time its rows are asked for."""
        if (width, height) == self.size:
            return self
        if draft := self._draft_for(width, height):
            return draft.resized(width, height)
        ratio = self.height / height
        step = int(np.clip(self.strip_height / ratio, 1, _RESIZE_ROWS))

        def rows(wanted: slice) -> Floats:
            parts = [
                cv2.resize(
                    self._average_rows(span, ratio),
                    (width, span.stop - span.start),
                    interpolation=cv2.INTER_AREA,
                )
                for span in _spans(wanted.start, wanted.stop, step)
            ]
            return np.concatenate(parts, dtype=np.float32)

        smaller = Raster(width, height, rows)
        smaller.strip_height = min(smaller.strip_height, 4 * step)
        return smaller

    def sampled(self, width: int, height: int) -> "Raster":
        """Evenly spaced pixels as they are. Rows in between are never computed."""
        if (width, height) == self.size:
            return self
        if draft := self._draft_for(width, height):
            return draft.sampled(width, height)
        tops, lefts = _evenly(height, self.height).tolist(), _evenly(width, self.width)

        def rows(wanted: slice) -> Floats:
            picked = [self._rows(slice(top, top + 1)).take(lefts, 1) for top in tops[wanted]]
            return np.concatenate(picked)

        return Raster(width, height, rows)

    def _draft_for(self, width: int, height: int) -> "Raster | None":
        draft = self.draft
        return draft if draft and draft.width >= width and draft.height >= height else None

    def _average_rows(self, wanted: slice, ratio: float) -> Floats:
        """Rows of this image at 1/`ratio` of its height, and its full width."""
        edges = np.arange(wanted.start, wanted.stop + 1)[:, None] * ratio
        first, last = int(edges[0, 0]), min(int(np.ceil(edges[-1, 0])), self.height)

        total = np.zeros((len(edges) - 1, self.width * 3), np.float32)
        for span in _spans(first, last, self.strip_height + 2):
            source = self._rows(span).reshape(span.stop - span.start, -1)
            covered = np.clip(edges - np.arange(span.start, span.stop), 0, 1)
            weights = (np.diff(covered, axis=0) / ratio).astype(np.float32)
            bounds = np.maximum(edges[:, 0] - span.start, 0).astype(int).tolist()
            # A matrix product would start BLAS's own threads inside the pool's.
            for row, top in enumerate(bounds[:-1]):
                used = slice(top, bounds[row + 1] + 1)
                total[row] += np.einsum("r,rx->x", weights[row, used], source[used])
        return total.reshape(-1, self.width, 3)
