"""Where the models compute."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_CORES = torch.get_num_threads()


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def keep_to_one_thread() -> None:
    """The bundled models' steps are too small to share out, and strips have a thread each."""
    # Setting it again would empty oneDNN's cache.
    if torch.get_num_threads() > 1:
        torch.set_num_threads(1)


@contextmanager
def on_all_cores() -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(_CORES)
    try:
        yield
    finally:
        torch.set_num_threads(before)
