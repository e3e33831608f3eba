"""Where uploads and results are kept. Files are named by the service alone, and appear whole."""

import errno
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from jobs.records import ProblemError, new_id
from runtime.settings import MEGA, Settings, variable

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class Store(ABC):
    """Failures are OSError, and FileNotFoundError where a file is not there."""

    def __init__(self, settings: Settings) -> None:
        self._min_free_mb = settings.min_free_mb
        self._folder = settings.data_dir / "files"
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)

    def require_space(self, size: int) -> None:
        """Refuse uploads while there is still room for the results of those already accepted."""
        free_mb = max(0, shutil.disk_usage(self._folder).free - size) / MEGA
        if not free_mb or free_mb < self._min_free_mb:
            raise ProblemError(
                507,
                f"The service's disk is full: this upload would leave {free_mb:.0f} MB, and "
                f"{self._min_free_mb:g} MB must stay free ({variable('min_free_mb')}).",
                {"Retry-After": "30"},
            )

    @abstractmethod
    def draft(self) -> AbstractContextManager[BinaryIO]:
        """A file to write and read, which vanishes unless it is kept."""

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


class FolderStore(Store):
    @contextmanager
    def draft(self) -> Iterator[BinaryIO]:
        # Named like a file of no job, so that the sweep takes what a killed process leaves.
        path = self._folder / f"{new_id()}.draft"
        try:
            with path.open("xb+") as file:
                yield file
        finally:
            path.unlink(missing_ok=True)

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


def storage_problem(error: OSError) -> ProblemError:
    """What a client is told of a failure of the store; the error itself may name paths."""
    if error.errno in DISK_FULL:
        return ProblemError(507, "The service's disk is full.", {"Retry-After": "30"})
    return ProblemError(503, "The service cannot reach its file store.", {"Retry-After": "5"})
