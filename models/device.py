"""Where the models compute."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_CORES = torch.get_num_threads()


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


@contextmanager
def on_all_cores() -> Iterator[None]:
    """A network may use every core. Afterwards torch keeps to one, as strips have a thread each."""
    torch.set_num_threads(_CORES)
    try:
        yield
    finally:
        torch.set_num_threads(1)
