"""Waiting for jobs to end. One subscription serves every client, and none holds a thread."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from redis import RedisError
from redis.asyncio import Redis
from starlette.concurrency import run_in_threadpool

from jobs.ledger import ENDINGS, Ledger
from jobs.records import Record

RECHECK_SECONDS = 10  # in case the subscription has died without a sign


class JobWaiter:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waiting: dict[str, set[asyncio.Event]] = defaultdict(set)
        self._released = False

    async def wait(self, record: Record, seconds: float) -> Record | None:
        """The job once it has ended or the time is up; None if it has been deleted."""
        clock, job_id = asyncio.get_running_loop().time, record.job.id
        deadline = clock() + seconds
        ended = asyncio.Event()
        self._waiting[job_id].add(ended)
        try:
            while True:
                ended.clear()
                # The job is safe in Redis, so an outage is no reason to turn its client away.
                with suppress(RedisError):
                    if not (latest := await run_in_threadpool(self._ledger.get, job_id)):
                        return None
                    record = latest
                if record.job.ended or self._released or clock() >= deadline:
                    return record
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(deadline - clock(), RECHECK_SECONDS)):
                        await ended.wait()
        finally:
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
