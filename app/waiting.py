"""Waiting for jobs to end. One subscription serves every client, and none holds a thread."""

import asyncio
from collections import Counter, defaultdict
from contextlib import suppress

from redis import RedisError
from redis.asyncio import Redis
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive

from jobs.ledger import ENDINGS, Ledger
from jobs.records import Record

RECHECK_SECONDS = 10  # in case the subscription has died without a sign
SHARE_OF_CONNECTIONS = 3 / 4


async def _set_on_disconnect(receive: Receive, event: asyncio.Event) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    event.set()


class JobWaiter:
    def __init__(self, ledger: Ledger, connections: int) -> None:
        self._ledger = ledger
        self._most = connections * SHARE_OF_CONNECTIONS
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._released = False

    def has_room(self, owner: str) -> bool:
        """A key may hold twice what is still free, so the more keys wait, the less each gets."""
        return self._held[owner] < 2 * (self._most - self._held.total())

    async def wait(self, record: Record, seconds: float, receive: Receive) -> Record | None:
        """The job once it has ended, the time is up or its client has gone; None if deleted."""
        clock, job_id = asyncio.get_running_loop().time, record.job.id
        deadline = clock() + seconds
        ended = asyncio.Event()
        self._waiting[job_id].add(ended)
        self._held[record.owner] += 1
        gone = asyncio.create_task(_set_on_disconnect(receive, ended))
        try:
            while True:
                ended.clear()
                # The job is safe in Redis, so an outage is no reason to turn its client away.
                with suppress(RedisError):
                    if not (latest := await run_in_threadpool(self._ledger.get, job_id)):
                        return None
                    record = latest
                if record.job.ended or self._released or gone.done() or clock() >= deadline:
                    return record
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(deadline - clock(), RECHECK_SECONDS)):
                        await ended.wait()
        finally:
            gone.cancel()
            self._held[record.owner] -= 1
            self._waiting[job_id].discard(ended)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    def release(self) -> None:
        """Answer every waiting client now, because the process is stopping."""
        self._released = True
        self._wake(*self._waiting)

    async def listen(self) -> None:
        async with Redis.from_url(self._ledger.settings.redis_address) as redis:
            while True:
                with suppress(RedisError):
                    await self._relay(redis)
                await asyncio.sleep(0.2)

    async def _relay(self, redis: Redis) -> None:
        async with redis.pubsub() as subscription:
            await subscription.subscribe(ENDINGS)
            while True:
                message = await subscription.get_message(timeout=RECHECK_SECONDS)
                if message is None:
                    await subscription.ping()
                elif message["type"] == "message":
                    self._wake(message["data"].decode())
                elif message["type"] == "subscribe":  # endings may have been missed until now
                    self._wake(*self._waiting)

    def _wake(self, *job_ids: str) -> None:
        for job_id in job_ids:
            for ended in self._waiting.get(job_id, ()):
                ended.set()
