"""What the machine, or the container, gives this process."""

import os
from contextlib import suppress
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
WORKER_BYTES = 3 << 30  # the models, and a job of a hundred megapixels or so
MOST_WORKERS = 8


def usable_cores() -> float:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # no cgroup, or "max"
        quota, period = map(int, (CGROUP / "cpu.max").read_text().split())
        return min(cores or 1, quota / period)
    return cores or 1


def usable_memory() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        return min(memory, int((CGROUP / "memory.max").read_text()))
    return memory


def suitable_workers(cores: float, memory: int) -> int:
    """Much of a job runs on one thread, so two workers pay from two cores on."""
    by_cores = min(cores, max(2, cores / 2))
    return max(1, int(min(by_cores, memory / WORKER_BYTES, MOST_WORKERS)))
