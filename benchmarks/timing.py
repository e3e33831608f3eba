"""How long an action takes."""

import statistics
import time
from collections.abc import Callable


def seconds(action: Callable[[], object], repeats: int) -> float:
    """The median of up to `repeats` runs; slow actions get fewer."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < repeats:
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
