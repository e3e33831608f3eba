"""What the machine, or the container, gives this process."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
WORKER_BYTES = 3 << 30  # the models, and a job of a hundred megapixels or so
MOST_WORKERS = 8


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each cgroup that holds this process and sets them."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):  # version 2 names none
                group = Path(path.lstrip("/"))
                for folder in (group, *group.parents):
                    with suppress(OSError, ValueError):  # not mounted here, or "max"
                        texts = [(CGROUP / controller / folder / x).read_text() for x in names]
                        yield [int(word) for text in texts for word in text.split()]


def usable_cores() -> float:
    cores = os.process_cpu_count()
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores or 1, *(quota / period for quota, period in quotas if quota > 0)])


def usable_memory() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([memory, *(limit for (limit,) in limits)])


def suitable_workers(cores: float, memory: int) -> int:
    """Much of a job runs on one thread, so two workers pay from two cores on."""
    by_cores = min(cores, max(2, cores / 2))
    return max(1, int(min(by_cores, memory / WORKER_BYTES, MOST_WORKERS)))
