"""The models are thousands of tiny operations, which a GPU runs faster than Python can ask.

So on CUDA a function that is called again with the same shapes is replayed from a recorded graph.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only

MOST_RECORDINGS = 16
_MOST_CONSTANTS = 256

# Set while recording: the constants that the graph reads, which must live as long as it does.
_constants_read: ContextVar[list[Any] | None] = ContextVar("constants_read", default=None)
_one_at_a_time = threading.RLock()


def constant[**Arguments, Result](make: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Caches tensors that depend only on sizes and a device. They must not be changed."""
    cached: Any = lru_cache(_MOST_CONSTANTS)(torch.inference_mode(False)(make))

    @wraps(make)
    def get(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        value: Result = cached(*args, **kwargs)
        if (read := _constants_read.get()) is not None:
            read.append(value)
        return value

    return get


@constant
def on_device(values: tuple[Any, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


def replayed[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """For a function that neither reads its tensors' values in Python nor changes them.

    Tensors may come in tuples, and every other argument must be hashable.
    """
    recordings: OrderedDict[Hashable, _Recording | None] = OrderedDict()

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if not _may_record():
            return function(*args, **kwargs)
        leaves, _ = tree_flatten((args, kwargs))
        tensors = [x for x in leaves if isinstance(x, Tensor)]
        if not tensors[0].is_cuda:
            return function(*args, **kwargs)
        key = tuple((x.shape, x.dtype, x.device) if isinstance(x, Tensor) else x for x in leaves)
        with _one_at_a_time, torch.cuda.device(tensors[0].device):
            recording = None
            if key in recordings:
                recording = recordings.pop(key) or _Recording(function, args, kwargs)
            recordings[key] = recording
            if len(recordings) > MOST_RECORDINGS:
                recordings.popitem(last=False)
            return recording.replay(tensors) if recording else function(*args, **kwargs)

    return call


def _may_record() -> bool:
    outermost = _constants_read.get() is None
    return outermost and torch.cuda.is_initialized() and torch.is_inference_mode_enabled()


class _Recording:
    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        args, kwargs = tree_map_only(Tensor, Tensor.clone, (args, kwargs))
        self.inputs = [x for x in tree_flatten((args, kwargs))[0] if isinstance(x, Tensor)]
        self.graph = torch.cuda.CUDAGraph()
        self.constants: list[Any] = []
        outside = _constants_read.set(self.constants)
        try:
            # Whatever is made at first use cannot be made while recording.
            function(*args, **kwargs)
            with torch.cuda.graph(self.graph, capture_error_mode="thread_local"):
                self.outputs = function(*args, **kwargs)
        finally:
            _constants_read.reset(outside)

    def replay(self, tensors: list[Tensor]) -> Any:
        for own, given in zip(self.inputs, tensors, strict=True):
            own.copy_(given)
        self.graph.replay()
        return tree_map_only(Tensor, Tensor.clone, self.outputs)
