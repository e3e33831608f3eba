"""The worker process: RQ's SimpleWorker around models that stay in memory."""

import logging
import signal
import sys
import time
from contextlib import suppress
from types import FrameType

from redis import RedisError
from rq import SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job as Ticket
from rq.job import JobStatus
from rq.serializers import JSONSerializer
from rq.worker import WorkerStatus

from jobs.ledger import Ledger
from jobs.logs import fields
from jobs.options import Model
from jobs.presence import WorkerInfo
from jobs.settings import Settings
from jobs.store import open_store
from worker.heartbeat import Heartbeat
from worker.runner import Engine, Runner

log = logging.getLogger("dodgeburn.worker")


class Consumer:
    """Takes jobs until SIGTERM or SIGINT, then finishes the one in hand."""

    def __init__(self, ledger: Ledger, model: Model, runner: Runner) -> None:
        self._ledger = ledger
        self._queue = ledger.queues[model]
        self._runner = runner
        self._stopping = False
        self.broken = False

    def run(self) -> None:
        # RQ gives up when Redis fails at an awkward moment; the models need not be loaded again.
        while not self._stopping:
            with suppress(RedisError, StopRequested):
                self._rq_worker().work(logging_level="WARNING")
            with suppress(StopRequested):
                time.sleep(0 if self._stopping else 0.2)

    def _rq_worker(self) -> SimpleWorker:
        consumer = self

        class RunnerTicket(Ticket):
            def perform(self) -> None:
                """Whatever function the entry in Redis names, only this is run."""
                consumer._runner.run(self.id)
                # RQ trips over a ticket that was withdrawn while it ran.
                self.set_status(JobStatus.STARTED)
                if not consumer._runner.is_sound():
                    consumer.broken = consumer._stopping = worker._stop_requested = True

        class DrainingWorker(SimpleWorker):
            max_connection_wait_time = 1

            def request_stop(self, signum: int, frame: FrameType | None) -> None:
                # RQ's own handler writes to Redis, and abandons the job at a second signal.
                consumer._stopping = self._stop_requested = True
                if self.get_state() != WorkerStatus.BUSY:
                    raise StopRequested

            def subscribe(self) -> None:
                """RQ's remote commands act on a forked work horse, and there is none."""

        worker = DrainingWorker(
            [self._queue],
            connection=self._ledger.redis,
            serializer=JSONSerializer,
            job_class=RunnerTicket,
            worker_ttl=18,  # waits 3 s at a time for a job, inside redis-py's socket time-out
            maintenance_interval=60,
        )
        return worker


def work(engine: Engine, model: Model, settings: Settings) -> None:
    """Serve one model's queue with a loaded pipeline."""
    ledger, store = Ledger(settings), open_store(settings)
    engine.warm_up()
    info = WorkerInfo(model=model, device=engine.device, versions=dict(engine.versions))
    log.info("worker is warm", extra=fields(model=model, device=info.device))
    with Heartbeat(ledger, info) as heartbeat:
        consumer = Consumer(ledger, model, Runner(engine, ledger, store, heartbeat))
        consumer.run()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, signal.SIG_IGN)
    if consumer.broken:
        sys.exit(1)
