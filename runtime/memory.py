"""How a process that holds the models treats its memory."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_REUSED, _MOST_KEPT = 32 << 20, 128 << 20


@contextmanager
def loading_for_life() -> Iterator[None]:
    """Collections would walk all of torch's objects again and again: at start, mid-job, at exit."""
    _keep_freed_memory()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()


def with_huge_pages(command: Sequence[str]) -> list[str]:
    """Reading a large upload into fresh 4 kB pages takes four times as long."""
    tunables = os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    return ["env", f"GLIBC_TUNABLES={tunables}", *command]


def _keep_freed_memory() -> None:
    """glibc would hand each strip and layer back, and the next would wait for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
