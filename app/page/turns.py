"""Previews bypass the queue and its limits, so they have limits and turns of their own."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from jobs.records import ProblemError

MOST_AT_ONCE = 8


class Turns:
    def __init__(self) -> None:
        self._places: Counter[str] = Counter()
        self._lines: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._front = asyncio.Lock()

    @contextmanager
    def place(self, owner: str) -> Iterator[None]:
        """Each place may hold an upload on disk. One key cannot take another's."""
        if self._places[owner] == MOST_AT_ONCE:
            detail = f"{MOST_AT_ONCE} of your previews are under way, which is the limit."
            raise ProblemError(429, detail, {"Retry-After": "2"})
        self._places[owner] += 1
        try:
            yield
        finally:
            self._places[owner] -= 1

    @asynccontextmanager
    async def turn(self, owner: str) -> AsyncIterator[None]:
        """Locks are first come, first served, and only the first in each key's line asks."""
        async with self._lines[owner], self._front:
            yield
