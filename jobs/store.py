"""Where uploads and results are kept. Files are named by the service alone, and appear whole."""

import errno
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jobs.records import ProblemError, new_id
from runtime.settings import MEGA, Settings, variable

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
MARK = "deployment.json"
SHARE_FOR_REDIS = 1 / 8  # of the space that uploads leave free; results may take the rest
SHARE_FOR_OTHERS = 1 / 5  # of what a key is promised; that much stays free for other keys


class Store(ABC):
    """Failures are OSError, and FileNotFoundError where a file is not there."""

    mark_location: str
    holds_results: bool  # on the disk of the data folder

    def __init__(self, settings: Settings) -> None:
        self.promised_bytes: Callable[[], int] = lambda: 0
        self._min_free_mb = settings.min_free_mb
        self._folder = settings.data_dir / "files"
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def require_space(self, size: int, result_size: int = 0, own_promised: int = 0) -> None:
        """Refuse an upload that leaves no room for its results and those of the accepted jobs.

        Of those, `own_promised` bytes are its own key's, which must leave some for other keys.
        """
        # In this order, a job that ends meanwhile is counted twice and never missed.
        results_mb = (self.promised_bytes() + result_size) / MEGA if self.holds_results else 0
        free_mb = max(0, shutil.disk_usage(self._folder).free - size) / MEGA
        spare_mb = free_mb - results_mb - self._min_free_mb * SHARE_FOR_REDIS
        if not free_mb or free_mb < self._min_free_mb:
            need = f"{self._min_free_mb:g} MB must stay free ({variable('min_free_mb')})"
        elif spare_mb < 0:
            need = f"the results of the jobs in hand may take {results_mb:.0f} MB"
        elif self.holds_results and spare_mb < own_promised / MEGA * SHARE_FOR_OTHERS:
            detail = (
                f"The results of your unfinished jobs may take {own_promised / MEGA:.0f} MB, "
                "which is your share of the free disk. Wait for some of them to end."
            )
            raise ProblemError(429, detail, {"Retry-After": "5"})
        else:
            return
        detail = (
            f"The service's disk is full: this upload would leave {free_mb:.0f} MB, and {need}."
        )
        raise ProblemError(507, detail, {"Retry-After": "30"})

    @abstractmethod
    def draft(self) -> AbstractContextManager[BinaryIO]:
        """A file to write and read, which vanishes unless it is kept."""

    @abstractmethod
    def draft_from(self, name: str) -> AbstractContextManager[BinaryIO]:
        """A draft to read that holds a stored file's bytes, and outlives its deletion."""

    @abstractmethod
    def keep(self, draft: BinaryIO, name: str) -> None: ...

    @abstractmethod
    def open(self, name: str, start: int = 0) -> BinaryIO: ...

    @abstractmethod
    def delete(self, names: Iterable[str]) -> None: ...

    @abstractmethod
    def listing(self) -> Iterator[tuple[str, float]]:
        """Each file's name and the time it was last written."""

    def write(self, name: str, data: bytes) -> None:
        with self.draft() as draft:
            draft.write(data)
            self.keep(draft, name)

    def read(self, name: str) -> bytes:
        with closing(self.open(name)) as file:
            return file.read()

    def exists(self, name: str) -> bool:
        with suppress(FileNotFoundError), closing(self.open(name)):
            return True
        return False

    def read_mark(self) -> bytes:
        return self.read(MARK)

    def write_mark(self, mark: bytes) -> None:
        self.write(MARK, mark)


class FolderStore(Store):
    holds_results = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.mark_location = str(settings.data_dir / MARK)

    @contextmanager
    def draft(self) -> Iterator[BinaryIO]:
        with self._draft_path() as path, path.open("xb+") as file:
            yield file

    @contextmanager
    def draft_from(self, name: str) -> Iterator[BinaryIO]:
        stored = self._folder / name
        os.utime(stored)  # a link has its file's age, and the sweep takes old files of no job
        with self._draft_path() as path:
            try:
                path.hardlink_to(stored)
            except OSError:  # SMB shares and exFAT have no links
                shutil.copyfile(stored, path)
            with path.open("rb") as file:
                yield file

    def keep(self, draft: BinaryIO, name: str) -> None:
        draft.flush()
        Path(draft.name).replace(self._folder / name)

    def open(self, name: str, start: int = 0) -> BinaryIO:
        file = (self._folder / name).open("rb")
        file.seek(start)
        return file

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    def listing(self) -> Iterator[tuple[str, float]]:
        with os.scandir(self._folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield entry.name, entry.stat().st_mtime

    def read_mark(self) -> bytes:
        return Path(self.mark_location).read_bytes()

    def write_mark(self, mark: bytes) -> None:
        Path(self.mark_location).write_bytes(mark)

    @contextmanager
    def _draft_path(self) -> Iterator[Path]:
        # Named like a file of no job, so that the sweep takes what a killed process leaves.
        path = self._folder / f"{new_id()}.draft"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)


def storage_problem(error: OSError) -> ProblemError:
    """What a client is told of a failure of the store; the error itself may name paths."""
    if error.errno in DISK_FULL:
        return ProblemError(507, "The service's disk is full.", {"Retry-After": "30"})
    return ProblemError(503, "The service cannot reach its file store.", {"Retry-After": "5"})
