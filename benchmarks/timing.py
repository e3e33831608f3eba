"""How long an action takes."""

import statistics
import time
from collections.abc import Callable, Sequence


def seconds(action: Callable[[], object], repeats: int) -> float:
    """The median of up to `repeats` runs; slow actions get fewer."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < repeats:
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def seconds_in_turn(actions: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Medians. Taking turns cancels the drift of a shared machine's speed."""
    times = [[seconds(action, 1) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]
