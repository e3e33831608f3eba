"""Housekeeping: bring back jobs that no worker holds, and remove files that no job holds."""

import logging
import re
import time

from pydantic import ValidationError

from jobs.ledger import Ledger
from jobs.queues import job_id_of
from jobs.records import ID_LENGTH, Problem, Record
from jobs.store import Store
from pipeline.catalogue import MODELS
from runtime.logs import fields
from runtime.settings import variable

log = logging.getLogger("dodgeburn.upkeep")

OUR_FILE = re.compile(rf"[0-9a-f]{{{ID_LENGTH}}}(-[0-9a-f]{{8}})?\.[a-z]+[0-9]*")


class Upkeep:
    """Any number of processes may do this at once."""

    def __init__(self, ledger: Ledger, store: Store) -> None:
        self._ledger = ledger
        self._store = store
        self._settings = ledger.settings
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
            elif not ledger.is_leased(job_id) and (record := self._read(job_id)):
                sighting = (record.ticket, record.job.status)
                if sighting in earlier:
                    self._report("recovered a job from a lost worker", ledger.recover(record))
                else:
                    self._suspects.add(sighting)

    def sweep_files(self) -> None:
        # An upload is stored a moment before its record is.
        grace = max(min(self._settings.result_ttl, 3600), 2 * self._settings.upload_timeout)
        self._store.delete(
            name
            for name, written in self._store.listing()
            if time.time() - written > grace
            and OUR_FILE.fullmatch(name)
            and not self._ledger.exists(job_id_of(name))
        )

    def _read(self, job_id: str) -> Record | None:
        try:
            return self._ledger.get(job_id)
        except ValidationError:
            log.error(
                "cannot read a job's record; is it a later release's?", extra=fields(job_id=job_id)
            )
            return None

    def _time_out(self, job_id: str) -> None:
        if record := self._read(job_id):
            limit = f"{self._settings.queue_timeout:g} s ({variable('queue_timeout')})"
            problem = Problem.of(503, f"No worker took the job within {limit}.")
            self._report("a job waited too long", self._ledger.finish(record.ticket, problem))

    def _report(self, event: str, record: Record | None) -> None:
        if record:
            job = record.job
            log.warning(
                event, extra=fields(job_id=job.id, status=job.status, attempts=job.attempts)
            )
            if job.ended:
                self._store.delete(record.input_files)
