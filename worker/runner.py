"""One job, from its ticket to its ending."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Protocol

from redis import RedisError

from imaging.errors import ImageError
from jobs.ledger import Ledger
from jobs.records import STOP_NOTE, Problem, ProblemError, Record, image_problem
from jobs.store import DISK_FULL, Store, storage_problem
from pipeline.inputs import InputFile
from pipeline.kinds import Options
from pipeline.result import Result
from runtime.logs import fields
from worker.heartbeat import Canceled, Heartbeat

log = logging.getLogger("dodgeburn.worker")

OUTAGE_SECONDS = 120  # how long finished work is held for Redis or the store to come back


class Engine(Protocol):
    """What a worker needs of `pipeline.core.Pipeline`."""

    @property
    def device(self) -> str: ...
    @property
    def versions(self) -> Mapping[str, str]: ...
    def warm_up(self) -> None: ...
    def run(
        self,
        inputs: Sequence[InputFile],
        options: Options,
        *,
        max_pixels: int,
        on_progress: Callable[[float], None],
    ) -> Result: ...


def is_out_of_memory(error: Exception) -> bool:
    # torch's CPU, CUDA and MPS allocators and OpenCV's have no exception type in common.
    phrases = ("out of memory", "can't allocate memory", "insufficient memory", "bad_alloc")
    return isinstance(error, MemoryError) or any(words in str(error).lower() for words in phrases)


class Runner:
    def __init__(self, engine: Engine, ledger: Ledger, store: Store, heartbeat: Heartbeat) -> None:
        self._engine = engine
        self._ledger = ledger
        self._store = store
        self._heartbeat = heartbeat
        self._needs_self_test = False
        self._kept: dict[str, bytes] = {}

    def run(self, ticket: str) -> None:
        record = self._ledger.claim(ticket)
        if record is None:
            return
        job = record.job
        ids = {"job_id": job.id, "request_id": record.request_id, "kind": job.kind}
        log.debug("job started", extra=fields(**ids, attempt=job.attempts))
        # The note goes in the store, since the same signal may have stopped Redis.
        note_stop = partial(self._store.write, record.output_file(STOP_NOTE), b"\n")
        with self._heartbeat.holding(job.id, note_stop):
            outcome = self._attempt(record)
            ended = None
            if outcome is not None:
                ended = self._despite_outage(lambda: self._ledger.finish(ticket, outcome))
        if ended is None:
            log.info("job dropped: it had ended meanwhile", extra=fields(**ids))
            self._store.delete(record.attempt_files(ticket))
            return
        detail = outcome.detail if isinstance(outcome, Problem) else None
        seconds = outcome.seconds if isinstance(outcome, Result) else None
        log.info(f"job {ended.job.status}", extra=fields(**ids, error=detail, seconds=seconds))
        self._store.delete(ended.spent_files)

    def is_sound(self) -> bool:
        """Whether to take another job. Some GPU errors spoil every later call in the process."""
        if self._needs_self_test:
            try:
                self._engine.warm_up()
            except Exception:
                log.exception("the models no longer run")
                return False
            self._needs_self_test = False
        return True

    def _attempt(self, record: Record) -> Result | Problem | None:
        try:
            return self._produce(record)
        except Canceled:
            return None
        except ImageError as error:
            return image_problem(error).problem
        except ProblemError as error:
            return error.problem
        except Exception as error:
            log.exception("job raised an error", extra=fields(job_id=record.job.id))
            if is_out_of_memory(error):
                return Problem.of(
                    507, "The worker ran out of memory. Send a smaller image or set max_size."
                )
            self._needs_self_test = True
            return Problem.of(
                500, f"The worker met a {type(error).__name__}; its log has the details."
            )

    def _produce(self, record: Record) -> Result:
        started = time.perf_counter()
        inputs = self._fetch(record)
        fetched = time.perf_counter()
        result = self._engine.run(
            inputs,
            record.job.options,
            max_pixels=self._ledger.settings.max_pixels,
            on_progress=self._heartbeat.report,
        )
        storing = time.perf_counter()
        self._keep(record, result)
        seconds = {"fetch": fetched - started, **result.seconds}
        seconds["store"] = time.perf_counter() - storing
        result.seconds = {stage: round(value, 4) for stage, value in seconds.items()}
        return result

    def _fetch(self, record: Record) -> list[InputFile]:
        """A kept upload stays in memory until the next job, which is often of the same one."""
        wanted = {upload.identity for upload in record.inputs}
        held = {identity: data for identity, data in self._kept.items() if identity in wanted}
        self._kept, inputs = {}, []
        for upload, name in zip(record.inputs, record.input_files, strict=True):
            read = partial(self._store.read, name)
            data = held.get(upload.identity or "") or self._despite_outage(read)
            inputs.append(InputFile(data, upload.field, upload.filename, upload.identity))
        self._kept = {file.identity: file.data for file in inputs if file.identity}
        return inputs

    def _keep(self, record: Record, result: Result) -> None:
        try:
            for name, file in result.files.items():
                write = partial(self._store.write, record.output_file(name), file.data)
                self._despite_outage(write)
                file.url = f"{record.job.url}/{name if file is result else f'stack/{name}'}"
        except ProblemError:
            with suppress(OSError):  # at once, since Redis needs room to record the failure
                self._store.delete(record.attempt_files(record.ticket))
            raise

    def _despite_outage[T](self, action: Callable[[], T]) -> T:
        deadline = time.monotonic() + min(OUTAGE_SECONDS, self._ledger.settings.stall_timeout / 2)
        while True:
            try:
                return action()
            except FileNotFoundError:
                detail = "The worker cannot find the upload. Does it share the API's file store?"
                raise ProblemError(500, detail) from None
            except OSError as error:
                log.warning("the file store failed", extra=fields(error=str(error)))
                if error.errno in DISK_FULL or time.monotonic() > deadline:
                    raise storage_problem(error) from error
            except RedisError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.5)
