"""What each key has in the service: its jobs in order of submission, and the bytes it keeps."""

from collections.abc import Callable, Iterator
from typing import cast, get_args

from redis import Redis
from redis.client import Pipeline

from jobs.records import ID_LENGTH, ProblemError, Record, Status
from runtime.settings import MEGA, Settings, variable

HOLDINGS = "dodgeburn:holdings"
PLACE = rf"^[0-9a-f]{{{14 + ID_LENGTH}}}$"
LEAST_KEPT = 64_000  # what any kept job counts for, so that there are never too many to add up


def _list_key(owner: str, status: Status) -> str:
    """Places, all with one score, so that they sort as text."""
    return f"{HOLDINGS}:{owner}:{status}"


def _kept_key(owner: str) -> str:
    """Places, scored by their jobs' kept bytes."""
    return f"{HOLDINGS}:{owner}:kept"


def _place(record: Record) -> str:
    """It sorts by age, and marks a point in a list even when its job has gone."""
    return f"{round(record.job.created_at.timestamp() * 1e6):014x}{record.job.id}"


class Holdings:
    """Entries outlast their expired records until `drop_expired`, so readers check each one."""

    def __init__(self, redis: Redis, settings: Settings, record_key: Callable[[str], str]) -> None:
        self._redis = redis
        self._most_kept_mb = settings.max_kept_mb
        self._record_key = record_key

    def add(self, record: Record, commands: Pipeline) -> None:
        if record.owner:  # without keys nobody may list
            commands.zadd(_list_key(record.owner, record.job.status), {_place(record): 0})
        if record.job.kept:
            size = max(record.kept_bytes, LEAST_KEPT)
            commands.zadd(_kept_key(record.owner), {_place(record): size})

    def move(self, record: Record, commands: Pipeline) -> None:
        """Into the list of its present status."""
        if record.owner:
            commands.zrem(_list_key(record.owner, "queued"), _place(record))
            commands.zrem(_list_key(record.owner, "running"), _place(record))
        self.add(record, commands)

    def remove(self, record: Record, commands: Pipeline) -> None:
        for key in (_list_key(record.owner, record.job.status), _kept_key(record.owner)):
            commands.zrem(key, _place(record))

    def newest_first(
        self, owner: str, status: Status | None, after: str | None, batch: int
    ) -> Iterator[tuple[str, str]]:
        """Each job's place and id."""
        while True:
            lists = self._redis.pipeline()
            for wanted in [status] if status else get_args(Status):
                start = f"({after}" if after else "+"
                lists.zrevrangebylex(_list_key(owner, wanted), start, "-", 0, batch)
            places = {place.decode() for found in lists.execute() for place in found}
            if not places:
                return
            for after in sorted(places, reverse=True)[:batch]:
                yield after, after[-ID_LENGTH:]

    def require_room_to_keep(self, owner: str, size: int) -> None:
        limit = f"the limit is {self._most_kept_mb:g} MB ({variable('max_kept_mb')})"
        room_mb = self._most_kept_mb - size / MEGA
        if room_mb < 0:
            raise ProblemError(413, f"The upload is {size / MEGA:g} MB, too much to keep; {limit}.")
        if self._kept_mb(owner) <= room_mb:
            return
        self._drop_expired(_kept_key(owner))
        if (kept_mb := self._kept_mb(owner)) > room_mb:
            raise ProblemError(
                429,
                f"Your jobs keep {kept_mb:g} MB of uploads, and this one has {size / MEGA:g} MB; "
                f"{limit}. Delete a kept job, or leave `keep` out.",
                {"Retry-After": "60"},
            )

    def drop_expired(self) -> None:
        for key in self._redis.scan_iter(f"{HOLDINGS}:*", count=1000):
            self._drop_expired(key)

    def _kept_mb(self, owner: str) -> float:
        entries = self._redis.zrange(_kept_key(owner), 0, -1, withscores=True)
        return sum(size for _, size in cast(list[tuple[bytes, float]], entries)) / MEGA

    def _drop_expired(self, key: str) -> None:
        places = cast(list[bytes], self._redis.zrange(key, 0, -1))
        lookups = self._redis.pipeline(transaction=False)
        for place in places:
            lookups.exists(self._record_key(place[-ID_LENGTH:].decode()))
        found = zip(places, lookups.execute(), strict=True)
        if expired := [place for place, exists in found if not exists]:
            self._redis.zrem(key, *expired)
