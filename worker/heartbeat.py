"""Signs of life: to Redis while the process runs, and to a watchdog while a job moves on."""

import faulthandler
import logging
import os
import select
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis import RedisError

from jobs.ledger import Ledger
from jobs.presence import Presence, WorkerInfo
from runtime.logs import fields

log = logging.getLogger("dodgeburn.worker")

REPORT_SECONDS = 0.02  # steps shorter than this are not worth a round trip each


class Canceled(Exception):
    """Nobody wants the running job any more."""


class Heartbeat:
    def __init__(self, ledger: Ledger, info: WorkerInfo) -> None:
        self._ledger = ledger
        self._presence = Presence(ledger.redis, info)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, name="heartbeat", daemon=True)
        self._job_id: str | None = None
        self._on_stop: Callable[[], None] | None = None
        self._progress = 0.0
        self._reported_at = 0.0
        self._reporting = threading.Lock()  # strips report from several threads

    def __enter__(self) -> Heartbeat:
        # Python's handlers wait for the main thread, which may be in a long call until killed.
        self._signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join()
        self._presence.leave()

    @contextmanager
    def holding(self, job_id: str, on_stop: Callable[[], None]) -> Iterator[None]:
        """`on_stop` is called if the process is asked to stop meanwhile."""
        self._on_stop = on_stop
        self._job_id, self._progress, self._reported_at = job_id, 0.0, time.monotonic()
        self._wind_watchdog()
        try:
            yield
        finally:
            self._job_id = self._on_stop = None
            faulthandler.cancel_dump_traceback_later()

    def report(self, progress: float = 0) -> None:
        """Note the running job's progress. Raises Canceled if the job has ended meanwhile."""
        with self._reporting:
            self._progress = min(max(self._progress, float(progress)), 1)
            if time.monotonic() - self._reported_at < REPORT_SECONDS:
                return
            self._wind_watchdog()
            with suppress(RedisError):
                if self._job_id and not self._ledger.renew(self._job_id, self._progress):
                    raise Canceled
            self._reported_at = time.monotonic()

    def _wind_watchdog(self) -> None:
        # This timer is a C thread, so it ends the process even when a hung call holds the GIL.
        faulthandler.dump_traceback_later(self._ledger.settings.stall_timeout, exit=True)

    def _beat(self) -> None:
        interval = min(self._ledger.settings.lease / 8, 0.5)
        reachable = True
        while True:
            if (on_stop := self._on_stop) and select.select([self._signals], [], [], 0)[0]:
                with suppress(OSError):
                    on_stop()
                    self._on_stop = None
            try:
                if job_id := self._job_id:
                    self._ledger.renew(job_id, self._progress)
                self._presence.announce()
                reachable = True
            except RedisError as error:
                if reachable:
                    log.warning("waiting for Redis", extra=fields(error=str(error)))
                reachable = False
            if self._stopped.wait(interval if reachable else 0.1):
                return
