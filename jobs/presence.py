"""Which warm workers there are.

A worker counts while its announcement is fresh and its subscription is open. The subscription
closes the moment its process dies; the announcement lapses when its machine does.
"""

import socket
from typing import cast

from pydantic import BaseModel, Field
from redis import Redis

from jobs.records import new_id

WORKERS = "dodgeburn:workers"  # announcements, by the time on Redis's clock at which they lapse
FRESH_SECONDS = 60


class WorkerInfo(BaseModel):
    id: str = Field(default_factory=new_id)
    host: str = Field(default_factory=socket.gethostname)
    model: str
    device: str
    versions: dict[str, str]

    @property
    def channel(self) -> str:
        return f"{WORKERS}:{self.id}"


class Presence:
    def __init__(self, redis: Redis, info: WorkerInfo) -> None:
        self._redis = redis
        self._info = info
        self._subscription = redis.pubsub()

    def announce(self) -> None:
        if not self._subscription.subscribed:
            self._subscription.subscribe(self._info.channel)
        self._subscription.get_message()  # reading is what reconnects after a restart of Redis
        seconds, _ = self._redis.time()
        commands = self._redis.pipeline(transaction=False)
        commands.zremrangebyscore(WORKERS, 0, seconds)
        commands.zadd(WORKERS, {self._info.model_dump_json(): seconds + FRESH_SECONDS})
        commands.execute()

    def leave(self) -> None:
        self._subscription.close()


def warm_workers(redis: Redis) -> list[WorkerInfo]:
    seconds, _ = redis.time()
    announcements = cast(list[bytes], redis.zrangebyscore(WORKERS, seconds, "+inf"))
    workers = [WorkerInfo.model_validate_json(announcement) for announcement in announcements]
    listeners = redis.pubsub_numsub(*(worker.channel for worker in workers))
    return [worker for worker, (_, count) in zip(workers, listeners, strict=True) if count]
