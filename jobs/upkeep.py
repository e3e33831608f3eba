"""Housekeeping: bring back jobs that no worker holds, and remove files that no job holds."""

import logging
import time

from jobs.deployment import StoreClaim
from jobs.ledger import Ledger
from jobs.queues import JOB_FILE, job_id_of
from jobs.records import STOP_NOTE, Problem, Record
from jobs.store import Store
from pipeline.catalogue import MODELS
from runtime.logs import fields
from runtime.settings import variable

log = logging.getLogger("dodgeburn.upkeep")


class Upkeep:
    """Any number of processes may do this at once."""

    def __init__(self, ledger: Ledger, store: Store) -> None:
        self._ledger = ledger
        self._store = store
        self._settings = ledger.settings
        self.claim = StoreClaim(ledger, store)
        self._suspects: set[tuple[str, str]] = set()

    @property
    def recovery_interval(self) -> float:
        """Longer than a worker takes to renew its lease, or to claim a ticket that it took."""
        return self._settings.lease / 4

    @property
    def sweep_interval(self) -> float:
        return min(self._settings.result_ttl / 4, 600)

    def recover_jobs(self) -> None:
        """Retry each job that was neither queued nor leased, both last time and now."""
        earlier, self._suspects = self._suspects, set()
        ledger = self._ledger
        unfinished = ledger.unfinished()
        waiting = {job_id for model in MODELS for job_id in ledger.queues.waiting(model)}
        for job_id, submitted in unfinished.items():
            if job_id in waiting:
                if time.time() - submitted > self._settings.queue_timeout:
                    self._time_out(job_id)
            elif ledger.is_leased(job_id):
                continue
            elif record := ledger.find(job_id):
                sighting = (record.ticket, record.job.status)
                if sighting in earlier:
                    recovered = ledger.recover(record, stopped=self._was_stopped(record))
                    self._report("recovered a job from a lost worker", recovered)
                else:
                    self._suspects.add(sighting)
            elif not ledger.exists(job_id):
                ledger.discard(job_id)

    def sweep(self) -> None:
        """Raises SetupError if the store is another deployment's."""
        self._ledger.list_old_records()
        self._ledger.holdings.drop_expired()
        spared_until = self.claim.verify().spared_until
        # An upload is stored a moment before its record is.
        grace = max(min(self._settings.result_ttl, 3600), 2 * self._settings.upload_timeout)
        self._store.delete(
            name
            for name, written in self._store.listing()
            if spared_until < written < time.time() - grace
            and JOB_FILE.fullmatch(name)
            and not self._ledger.exists(job_id_of(name))
        )

    def _was_stopped(self, record: Record) -> bool:
        return record.job.status == "running" and self._store.exists(record.output_file(STOP_NOTE))

    def _time_out(self, job_id: str) -> None:
        if record := self._ledger.find(job_id):
            limit = f"{self._settings.queue_timeout:g} s ({variable('queue_timeout')})"
            problem = Problem.of(503, f"No worker took the job within {limit}.")
            self._report("a job waited too long", self._ledger.finish(record.ticket, problem))
        elif not self._ledger.exists(job_id):
            self._ledger.discard(job_id)

    def _report(self, event: str, record: Record | None) -> None:
        if record:
            job = record.job
            log.warning(
                event, extra=fields(job_id=job.id, status=job.status, attempts=job.attempts)
            )
            if job.ended:
                self._store.delete(record.spent_files)
