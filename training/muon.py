"""Muon (Jordan et al. 2024) for hidden layers' weights, and AdamW for everything else."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
_NARROWEST = 8


class Muon(torch.optim.AdamW):
    """Torch's own takes no convolutions, and computes in bfloat16, which most CPUs emulate."""

    def __init__(self, parameters: Iterable[Tensor], weight_decay: float) -> None:
        groups: dict[bool, list[Tensor]] = {False: [], True: []}
        for p in parameters:
            groups[p.ndim > 1 and min(len(p), p[0].numel()) >= _NARROWEST].append(p)
        listed = [{"params": group} for group in groups.values()]
        super().__init__(listed, weight_decay=weight_decay, foreach=True)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        _, hidden = self.param_groups
        for weight in hidden["params"]:
            if weight.grad is None:
                continue
            if not self.state[weight]:  # AdamW loads no state that lacks a step.
                self.state[weight] = {"momentum": torch.zeros_like(weight), "step": torch.zeros(())}
            momentum = self.state[weight]["momentum"]
            momentum.lerp_(weight.grad, 1 - MOMENTUM)
            update = _orthogonalised(weight.grad.lerp(momentum, MOMENTUM).flatten(1))
            # At this scale one learning rate suits both rules (Liu et al. 2025).
            rate = hidden["lr"] * 0.2 * math.sqrt(max(update.shape))
            weight.mul_(1 - hidden["lr"] * hidden["weight_decay"])
            weight.sub_(update.reshape(weight.shape), alpha=rate)
            weight.grad = None
        super().step()


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
