"""Job records in Redis, and every change of their state.

Each change is one transaction on the record. So a job has one ending, whoever races for it, and a
ticket that is delivered twice does no harm.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import cast

from pydantic import ValidationError
from redis import Redis
from redis.client import Pipeline

from jobs import statistics
from jobs.holdings import Holdings
from jobs.queues import Queues, job_id_of
from jobs.records import Problem, ProblemError, Record, Status, UnreadableRecordError, now
from pipeline.result import Result
from runtime.logs import fields
from runtime.settings import Settings, variable

log = logging.getLogger("dodgeburn.ledger")

UNFINISHED = "dodgeburn:unfinished"  # job ids by time of submission
PROMISED = "dodgeburn:promised"  # bytes of disk for results to come, by job id
LISTED = "dodgeburn:listed"  # set once the records of release 0.1 are in their owners' lists
WEBHOOKS = "dodgeburn:webhooks"  # "job id:failed tries" by time due
ENDINGS = "dodgeburn:endings"  # a channel of job ids


def _record_key(job_id: str) -> str:
    return f"dodgeburn:job:{job_id}"


def _lease_key(job_id: str) -> str:
    return f"dodgeburn:lease:{job_id}"


def _owner_key(owner: str) -> str:
    return f"{UNFINISHED}:{owner}"


def _replay_key(owner: str, idempotency_key: str) -> str:
    return f"dodgeburn:idempotency:{owner}:{idempotency_key}"


def _read(redis: Redis, job_id: str) -> Record | None:
    stored = redis.get(_record_key(job_id))
    try:
        return None if stored is None else Record.model_validate_json(stored)
    except ValidationError:
        raise UnreadableRecordError(cast(bytes, stored)) from None


def _read_replay(redis: Redis, owner: str, idempotency_key: str | None) -> Record | None:
    job_id = idempotency_key and redis.get(_replay_key(owner, idempotency_key))
    with suppress(UnreadableRecordError):
        return _read(redis, cast(bytes, job_id).decode()) if job_id else None
    return None


class Ledger:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.redis = Redis.from_url(settings.redis_address)
        self.queues = Queues(self.redis)
        self.holdings = Holdings(self.redis, settings, _record_key)
        # Submissions all watch one key, so threads that overlapped would only undo each other.
        self._submitting = threading.Lock()

    def get(self, job_id: str) -> Record | None:
        """The record, with its progress or place in the queue as of now."""
        try:
            record = _read(self.redis, job_id)
        except UnreadableRecordError:
            # A later release that can read it will write it again, which lifts the expiry.
            if self.redis.ttl(_record_key(job_id)) == -1:
                log.error("cannot read a job's record; it will expire", extra=fields(job_id=job_id))
                self.redis.expire(_record_key(job_id), self.settings.result_ttl)
            raise
        if record and record.job.status == "queued":
            record.job.queue_position = self.queues.position(record)
        elif record and record.job.status == "running":
            record.job.progress = float(self.redis.get(_lease_key(job_id)) or 0)
        return record

    def find(self, job_id: str) -> Record | None:
        """As `get`, but a record that cannot be read counts as none."""
        with suppress(UnreadableRecordError):
            return self.get(job_id)
        return None

    def page(
        self, owner: str, status: Status | None, limit: int, after: str | None
    ) -> tuple[list[Record], str | None]:
        """An owner's jobs, newest first, and the `after` of the next page if there is one."""
        self.list_old_records()
        found: list[tuple[str, Record]] = []
        for place, job_id in self.holdings.newest_first(owner, status, after, limit + 1):
            if (record := self.find(job_id)) and status in (None, record.job.status):
                if len(found) == limit:
                    return [record for _, record in found], found[-1][0]
                found.append((place, record))
        return [record for _, record in found], None

    def list_old_records(self) -> None:
        """Release 0.1 kept no lists."""
        if self.redis.exists(LISTED):
            return
        commands = self.redis.pipeline(transaction=False)
        for key in self.redis.scan_iter(_record_key("*"), count=1000):
            if record := self.find(key.decode().removeprefix(_record_key(""))):
                self.holdings.add(record, commands)
        commands.set(LISTED, 1)
        commands.execute()

    def exists(self, job_id: str) -> bool:
        if (seconds_left := self.redis.ttl(_record_key(job_id))) == -1:
            self.find(job_id)  # gives it an expiry, if it cannot be read
        return seconds_left != -2

    def is_leased(self, job_id: str) -> bool:
        return bool(self.redis.exists(_lease_key(job_id)))

    def unfinished(self) -> dict[str, float]:
        """The time of submission of each job that has not ended, by id."""
        entries = self.redis.zrange(UNFINISHED, 0, -1, withscores=True)
        return {job_id.decode(): at for job_id, at in cast(list[tuple[bytes, float]], entries)}

    def promised_bytes(self) -> int:
        return sum(map(int, self.redis.hvals(PROMISED)))

    def promised_to(self, owner: str) -> int:
        job_ids = list(self.redis.smembers(_owner_key(owner)))
        return sum(int(size or 0) for size in self.redis.hmget(PROMISED, job_ids)) if job_ids else 0

    def replay(self, owner: str, idempotency_key: str | None) -> Record | None:
        return _read_replay(self.redis, owner, idempotency_key)

    def require_room(self, owner: str) -> None:
        counts = self.redis.pipeline(transaction=False)
        counts.zcard(UNFINISHED)
        counts.scard(_owner_key(owner))
        overall, own = counts.execute()
        limits = [("The service", overall, "max_queue")]
        if owner:
            limits.append(("This key", own, "max_queue_per_key"))
        for who, count, setting in limits:
            if count >= (limit := getattr(self.settings, setting)):
                detail = f"{who} has {count} unfinished jobs; the limit is {limit}"
                raise ProblemError(429, f"{detail} ({variable(setting)}).", {"Retry-After": "5"})

    def submit(self, record: Record, require_space: Callable[[], None] = lambda: None) -> Record:
        """Queue a job. Where its idempotency key has been used, return that job instead.

        No other job is accepted between `require_space` and this one.
        """
        job, key = record.job, record.idempotency_key

        def add(transaction: Pipeline) -> Record:
            if earlier := _read_replay(transaction, record.owner, key):
                return earlier
            self.require_room(record.owner)
            if job.kept:
                self.holdings.require_room_to_keep(record.owner, record.kept_bytes)
            require_space()
            transaction.multi()
            self.queues.issue(record, transaction)
            transaction.hset(PROMISED, job.id, record.promised_bytes)
            self._save(record, transaction)
            transaction.zadd(UNFINISHED, {job.id: job.created_at.timestamp()})
            transaction.sadd(_owner_key(record.owner), job.id)
            if key:
                transaction.set(_replay_key(record.owner, key), job.id)
            return record

        with self._submitting:
            return self.transact(add, UNFINISHED)

    def claim(self, ticket: str) -> Record | None:
        """Start the job of a ticket, unless it has been canceled or given another since."""

        def start(record: Record, transaction: Pipeline) -> bool:
            job = record.job
            if job.status != "queued" or record.ticket != ticket:
                return False
            job.status, job.started_at = "running", now()
            job.attempts += 1
            self.queues.withdraw(record, transaction)
            self._save(record, transaction)
            self._lease(job.id, 0, transaction)
            return True

        return self._change(job_id_of(ticket), start)

    def renew(self, job_id: str, progress: float) -> bool:
        """Extend a running job's lease and note its progress. False if it is no longer wanted."""
        commands = self.redis.pipeline(transaction=False)
        self._lease(job_id, progress, commands)
        commands.zscore(UNFINISHED, job_id)
        return commands.execute()[-1] is not None

    def finish(self, ticket: str, outcome: Result | Problem) -> Record | None:
        """End a job, unless it has ended. A worker that was given up for dead may still win."""

        def end(record: Record, transaction: Pipeline) -> bool:
            if record.job.ended:
                return record.ticket == ticket and record.job.status != "canceled"
            if record.job.status == "queued":
                self.queues.withdraw(record, transaction)
            if record.ticket != ticket:
                record.lost_tickets.append(record.ticket)
            record.ticket = ticket
            if isinstance(outcome, Result):
                record.job.result, record.job.progress = outcome, 1
                self._end(record, "succeeded", transaction)
            else:
                record.job.error = outcome
                self._end(record, "failed", transaction)
            return True

        return self._change(job_id_of(ticket), end)

    def cancel(self, job_id: str) -> Record | None:
        def end(record: Record, transaction: Pipeline) -> bool:
            if record.job.ended:
                return False
            self.queues.withdraw(record, transaction)
            self._end(record, "canceled", transaction)
            return True

        return self._change(job_id, end)

    def recover(self, seen: Record, *, stopped: bool = False) -> Record | None:
        """Queue again, or give up on, a job that no worker holds, if it is still as it was seen.

        An attempt whose worker was `stopped` by its operator is not held against the job.
        """

        def retry(record: Record, transaction: Pipeline) -> bool:
            job = record.job
            if job.ended or (record.ticket, job.status) != (seen.ticket, seen.job.status):
                return False
            self.queues.withdraw(record, transaction)
            record.lost_tickets.append(record.ticket)
            record.stops += stopped
            if (crashes := job.attempts - record.stops) >= self.settings.max_attempts:
                job.error = Problem.of(
                    500,
                    f"The worker crashed, hung or ran out of memory on each of {crashes} "
                    f"attempts; the limit is {self.settings.max_attempts} "
                    f"({variable('max_attempts')}).",
                )
                self._end(record, "failed", transaction)
                return True
            job.status, job.started_at = "queued", None
            self.queues.issue(record, transaction, at_front=True)
            self._save(record, transaction)
            statistics.count_retry(job, transaction)
            return True

        return self._change(seen.job.id, retry)

    def forget(self, record: Record) -> None:
        """Remove a job that has ended."""
        transaction = self.redis.pipeline()
        transaction.delete(*self._keys(record))
        self.holdings.remove(record, transaction)
        transaction.execute()

    def discard(self, job_id: str) -> None:
        """Remove what is left of a job whose record is gone or cannot be read."""
        transaction = self.redis.pipeline()
        transaction.delete(_record_key(job_id))
        for key in self.redis.scan_iter(_owner_key("*"), count=1000):
            transaction.srem(key, job_id)
        self._release(job_id, transaction)
        transaction.execute()

    def transact[T](self, change: Callable[[Pipeline], T], watched: str) -> T:
        """Run `change` again until nobody else has written to `watched` meanwhile."""
        untyped = cast(Callable[[Pipeline], None], change)  # redis-py types it as giving nothing
        return cast(T, self.redis.transaction(untyped, watched, value_from_callable=True))

    def _change(self, job_id: str, edit: Callable[[Record, Pipeline], bool]) -> Record | None:
        def change(transaction: Pipeline) -> Record | None:
            record = _read(transaction, job_id)
            transaction.multi()
            return record if record and edit(record, transaction) else None

        with suppress(UnreadableRecordError):
            return self.transact(change, _record_key(job_id))
        return None

    def _save(self, record: Record, transaction: Pipeline) -> None:
        transaction.set(_record_key(record.job.id), record.model_dump_json())
        self.holdings.move(record, transaction)

    def _lease(self, job_id: str, progress: float, commands: Pipeline) -> None:
        commands.set(_lease_key(job_id), progress, px=round(self.settings.lease * 1000))

    def _end(self, record: Record, status: Status, transaction: Pipeline) -> None:
        job = record.job
        job.status, job.finished_at = status, now()
        job.expires_at = job.finished_at + timedelta(seconds=self.settings.result_ttl)
        self._save(record, transaction)
        for key in self._keys(record):
            transaction.expire(key, self.settings.result_ttl)
        transaction.srem(_owner_key(record.owner), job.id)
        if record.webhook:
            transaction.zadd(WEBHOOKS, {f"{job.id}:0": 0})
        statistics.count_ending(job, transaction)
        self._release(job.id, transaction)

    @staticmethod
    def _release(job_id: str, transaction: Pipeline) -> None:
        transaction.delete(_lease_key(job_id))
        transaction.zrem(UNFINISHED, job_id)
        transaction.hdel(PROMISED, job_id)
        transaction.publish(ENDINGS, job_id)

    @staticmethod
    def _keys(record: Record) -> list[str]:
        keys = [_record_key(record.job.id)]
        if record.idempotency_key:
            keys.append(_replay_key(record.owner, record.idempotency_key))
        return keys
