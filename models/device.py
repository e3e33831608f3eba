"""Where the models compute."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_CORES = _own_cores = torch.get_num_threads()


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def share_cores(workers: int) -> None:
    """Torch's threads spin while they wait, so busy workers must not each start one a core."""
    global _own_cores
    _own_cores = max(1, _CORES // workers)


@contextmanager
def on_all_cores() -> Iterator[None]:
    """A network may use every core. Afterwards torch keeps to one, as strips have a thread each."""
    torch.set_num_threads(_own_cores)
    try:
        yield
    finally:
        torch.set_num_threads(1)
