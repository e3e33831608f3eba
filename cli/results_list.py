"""Tells results from originals in a folder that holds both. Names cannot: a.jpg may be either."""

import hashlib
import os
from pathlib import Path


class ResultsList:
    """A hidden file with the size and digest of each result that one kind of job wrote there."""

    def __init__(self, folder: Path, kind: str) -> None:
        self._path = folder / f".dodgeburn-{kind}"
        lines = self._path.read_text().splitlines() if self._path.is_file() else []
        self._entries = set(lines)
        self._sizes = {line.partition(" ")[0] for line in lines}

    def __contains__(self, path: Path) -> bool:
        return (
            os.path.isfile(path)  # noqa: PTH113 (Path's tests raise for some names)
            and str(path.stat().st_size) in self._sizes
            and _entry(path.read_bytes()) in self._entries
        )

    def add(self, data: bytes) -> None:
        with self._path.open("a") as file:
            print(_entry(data), file=file)


def _entry(data: bytes) -> str:
    return f"{len(data)} {hashlib.sha256(data).hexdigest()}"
