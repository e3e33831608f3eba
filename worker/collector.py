"""Keeps the garbage collector away from what a process holds for life."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_life() -> Iterator[None]:
    """Collections would walk all of torch's objects again and again: at start, mid-job, at exit."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
