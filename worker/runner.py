"""One job, from its ticket to its ending."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Protocol, TypeVar

from redis import RedisError

from imaging.errors import ImageError
from imaging.picture import Encoded
from jobs.ledger import Ledger
from jobs.logs import fields
from jobs.options import Options
from jobs.records import Exposure, Problem, ProblemError, Record, Result, image_problem
from jobs.store import DISK_FULL, Store, storage_problem
from worker.heartbeat import Canceled, Heartbeat

log = logging.getLogger("dodgeburn.worker")

OUTAGE_SECONDS = 120  # how long finished work is held for Redis or the store to come back

T = TypeVar("T")


class Predicted(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def stops(self) -> float: ...
    @property
    def image(self) -> Encoded: ...


class Produced(Protocol):
    @property
    def image(self) -> Encoded: ...
    @property
    def model_version(self) -> str: ...
    @property
    def used_gain_map(self) -> bool: ...
    @property
    def stack(self) -> Sequence[Predicted]: ...
    @property
    def seconds(self) -> Mapping[str, float]: ...


class Engine(Protocol):
    """What a worker needs of `worker.pipeline.Pipeline`."""

    @property
    def device(self) -> str: ...
    @property
    def versions(self) -> Mapping[str, str]: ...
    def warm_up(self) -> None: ...
    def run(
        self,
        data: bytes,
        options: Options,
        *,
        nir: bytes | None,
        max_pixels: int,
        on_progress: Callable[[float], None],
    ) -> Produced: ...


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
        self._in_doubt = False

    def run(self, ticket: str) -> None:
        record = self._ledger.claim(ticket)
        if record is None:
            return
        job = record.job
        ids = {"job_id": job.id, "request_id": record.request_id, "kind": job.kind}
        log.debug("job started", extra=fields(**ids, attempt=job.attempts))
        with self._heartbeat.holding(job.id):
            outcome = self._attempt(record)
            ended = None
            if outcome is not None:
                ended = self._despite_outage(lambda: self._ledger.finish(ticket, outcome))
        if ended is None:
            log.info("job dropped: it had ended meanwhile", extra=fields(**ids))
            job.result = outcome if isinstance(outcome, Result) else None
            self._store.delete(record.output_files)
            return
        detail = outcome.detail if isinstance(outcome, Problem) else None
        seconds = outcome.seconds if isinstance(outcome, Result) else None
        log.info(f"job {ended.job.status}", extra=fields(**ids, error=detail, seconds=seconds))
        self._store.delete(record.input_files)

    def is_sound(self) -> bool:
        """Whether to take another job. Some GPU errors spoil every later call in the process."""
        if self._in_doubt:
            try:
                self._engine.warm_up()
            except Exception:
                log.exception("the models no longer run")
                return False
            self._in_doubt = False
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
            self._in_doubt = True
            return Problem.of(
                500, f"The worker met a {type(error).__name__}; its log has the details."
            )

    def _produce(self, record: Record) -> Result:
        started = time.perf_counter()
        inputs = {field: self._fetch(record.input_file(field)) for field in record.inputs}
        fetched = time.perf_counter()
        made = self._engine.run(
            inputs["file"],
            record.job.options,
            nir=inputs.get("nir"),
            max_pixels=self._ledger.settings.max_pixels,
            on_progress=self._heartbeat.report,
        )
        storing = time.perf_counter()
        image = self._save(record, "result", "result", made.image)
        stack = [
            Exposure(
                name=shot.name,
                stops=shot.stops,
                **self._save(record, shot.name, f"stack/{shot.name}", shot.image),
            )
            for shot in made.stack
        ]
        seconds = {"fetch": fetched - started, **made.seconds}
        seconds["store"] = time.perf_counter() - storing
        return Result(
            **image,
            model_version=made.model_version,
            used_gain_map=made.used_gain_map,
            stack=stack,
            seconds={stage: round(value, 4) for stage, value in seconds.items()},
        )

    def _fetch(self, name: str) -> bytes:
        return self._despite_outage(lambda: self._store.read(name))

    def _save(self, record: Record, name: str, path: str, image: Encoded) -> dict[str, Any]:
        self._despite_outage(lambda: self._store.write(record.output_file(name), image.data))
        return {
            "url": f"{record.job.url}/{path}",
            "media_type": image.media_type,
            "size": len(image.data),
            "width": image.width,
            "height": image.height,
            "encoding": asdict(image.encoding),
        }

    def _despite_outage(self, action: Callable[[], T]) -> T:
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
