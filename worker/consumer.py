"""The worker process: RQ's SimpleWorker around models that stay in memory."""

import logging
import sys
import time
from contextlib import suppress
from types import FrameType

from redis import RedisError
from redis.client import Pipeline
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job as Ticket
from rq.serializers import JSONSerializer

from jobs.deployment import StoreClaim
from jobs.ledger import Ledger
from jobs.presence import WorkerInfo
from jobs.queues import job_id_of
from jobs.stores import open_store
from pipeline.catalogue import ModelName
from runtime.logs import fields
from runtime.settings import Settings
from worker.heartbeat import Heartbeat
from worker.runner import Engine, Runner

log = logging.getLogger("dodgeburn.worker")


class Consumer(SimpleWorker):
    """Takes jobs until SIGTERM or SIGINT, and finishes the one in hand."""

    max_connection_wait_time = 1

    def __init__(self, queue: Queue, runner: Runner, spare: bool) -> None:
        super().__init__(
            [queue],
            connection=queue.connection,
            serializer=JSONSerializer,
            worker_ttl=18,  # waits 3 s at a time for a job, inside redis-py's socket time-out
            maintenance_interval=60,
        )
        self._runner = runner
        self._spare = spare
        self._busy = False
        self._beat_at = 0.0
        self.stopping = False

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Ticket, Queue] | None:
        """A spare takes only what the first worker leaves, as that one holds the last upload."""
        if not self._spare:
            return super().dequeue_job_and_maintain_ttl(timeout, max_idle_time)
        key = self.queues[0].key
        while not (taken := super().dequeue_job_and_maintain_ttl(None)):
            self.connection.blmove(key, key, timeout or 1, "LEFT", "LEFT")  # waits, takes nothing
        return taken

    def execute_job(self, job: Ticket, queue: Queue) -> None:
        """Only the ticket's id is read: nothing that Redis holds is imported or called.

        RQ's registries would repeat what the ledger records, at twenty round trips a job.
        """
        self._busy = True
        try:
            self._runner.run(job.id)
            if not self._runner.is_sound():
                sys.exit(1)
        except (RedisError, OSError) as error:
            # If the job has not ended, its lease lapses and it is queued again.
            log.error("job interrupted", extra=fields(job_id=job_id_of(job.id), error=str(error)))
        finally:
            self._busy = False

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        # RQ's own handler writes to Redis, and abandons the job at a second signal.
        self.stopping = self._stop_requested = True
        if not self._busy:
            raise StopRequested

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        # RQ calls this four times a job, for a key that lasts over a minute.
        if time.monotonic() - self._beat_at > 5:
            self._beat_at = time.monotonic()
            super().heartbeat(timeout, pipeline)

    def subscribe(self) -> None:
        """RQ's remote commands act on a forked work horse, and there is none."""


def _consume(queue: Queue, runner: Runner, spare: bool) -> None:
    # RQ gives up when Redis fails at an awkward moment; the models need not be loaded again.
    with suppress(StopRequested):
        while True:
            consumer = None
            with suppress(RedisError):
                consumer = Consumer(queue, runner, spare)
                consumer.work(logging_level="WARNING")
            if consumer and consumer.stopping:
                return
            time.sleep(0.2)


def work(engine: Engine, model: ModelName, settings: Settings, *, spare: bool = False) -> None:
    """Serve one model's queue with a loaded pipeline."""
    ledger, store = Ledger(settings), open_store(settings)
    StoreClaim(ledger, store).verify_if_reachable()
    engine.warm_up()
    info = WorkerInfo(model=model, device=engine.device, versions=dict(engine.versions))
    log.info("worker is warm", extra=fields(model=model, device=info.device))
    with Heartbeat(ledger, info) as heartbeat:
        _consume(ledger.queues[model], Runner(engine, ledger, store, heartbeat), spare)
