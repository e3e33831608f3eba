"""Each step's batch, which depends on the seed and the step alone, whichever process makes it."""

import os
from collections.abc import Callable, Iterator
from itertools import count

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Batch = dict[str, Tensor]
MakeBatch = Callable[[np.random.Generator], Batch]


class _Steps(Dataset[Batch]):
    def __init__(self, make: MakeBatch, seeds: list[int]) -> None:
        self.make, self.seeds = make, seeds

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([*self.seeds, step])
        torch.manual_seed(int(rng.integers(2**63)))
        return self.make(rng)


def default_loaders() -> int:
    """A GPU would wait for one core's examples. A CPU needs its cores for the network."""
    return min(8, (os.cpu_count() or 1) - 1) if torch.cuda.is_available() else 0


def batches(make: MakeBatch, seeds: list[int], first_step: int, loaders: int) -> Iterator[Batch]:
    """Without end. `loaders` processes work ahead; with none, each is made when it is asked for."""
    yield from DataLoader(
        _Steps(make, seeds),
        batch_size=None,
        sampler=count(first_step),
        num_workers=loaders,
        pin_memory=torch.cuda.is_available(),
        # The examples are drawn from gigabytes that only a fork shares.
        multiprocessing_context="fork" if loaders else None,
        worker_init_fn=_on_one_thread,
    )


def _on_one_thread(_: int) -> None:
    cv2.setNumThreads(0)
