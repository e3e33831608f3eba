"""The whole service on one machine, and a worker on its own, each under a supervisor."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from runtime.machine import suitable_workers, usable_cores, usable_memory
from runtime.memory import with_huge_pages
from runtime.private_redis import start_redis
from runtime.settings import Settings, SetupError
from runtime.supervisor import Supervisor, python_module

LOCK_SECONDS = 5  # longer than the reaper of a killed `serve` holds it


@contextmanager
def _locked(settings: Settings) -> Iterator[int]:
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (settings.data_dir / "serve.lock").open("a")
    except OSError as error:
        raise SetupError(f"Cannot use the data folder: {error}") from error
    deadline = time.monotonic() + LOCK_SECONDS
    with lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise SetupError(
                        f"Another `dodgeburn serve` is using {settings.data_dir}. "
                        "Stop it, or give another --data-dir."
                    ) from None
                time.sleep(0.05)
        yield lock.fileno()


def run_service(settings: Settings, worker_command: Sequence[str]) -> int:
    """The workers stop first, so that clients get the jobs in hand, and Redis last."""
    settings.require_safe_address()
    workers = settings.workers or suitable_workers(usable_cores(), usable_memory())
    worker_command = with_huge_pages(worker_command)
    with _locked(settings) as lock, Supervisor(settings, [lock]) as supervisor:
        if not settings.redis_url:
            start_redis(settings, supervisor)
        supervisor.add("api", python_module("app"))
        supervisor.add("worker", worker_command)
        for _ in range(workers - 1):
            supervisor.add("worker", [*worker_command, "--spare"])
        return supervisor.run()


def run_worker(settings: Settings, worker_command: Sequence[str]) -> int:
    worker_command = with_huge_pages(worker_command)
    with Supervisor(settings) as supervisor:
        supervisor.add("worker", worker_command)
        return supervisor.run()
