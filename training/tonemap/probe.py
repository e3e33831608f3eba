"""The linear probe that tells, from a scene's gist, how such a scene looks when finished."""

import torch
from torch import Tensor, nn

from models.colour import luminance, srgb_decode, srgb_encode
from models.tonemap.compact.finisher import CONCEPTS

FOLDS = 5
RIDGE = 5000.0
# The reader's earlier layers tell more of real scenes than its concepts do, for their number.
CONCEPT_DOUBT = 4.0
# A photo's name may start with its kind, as in night_0412.jpg.
KINDS = ("night", "dim", "interior", "people", "backlit", "bright")


def is_of(kinds: Tensor, *names: str) -> Tensor:
    """`kinds` are indices of KINDS, and -1 for a photo of no stated kind."""
    return torch.isin(kinds, torch.tensor([KINDS.index(name) for name in names]))


def fit_probe(probe: nn.Linear, gists: Tensor, codes: Tensor, kinds: Tensor) -> Tensor:
    """Returns (photos, crops, n) expectations, each by a probe that never saw that photo.

    The heads then learn how far to trust it on new scenes, and cannot learn photos by heart.
    """
    light = srgb_decode(codes / 255)
    luma = srgb_encode(luminance(light, dim=2)).flatten(2)
    key, colour = luma.mean(2), (light.mean((3, 4)) + 0.01).log2()
    looks = [
        key,
        key < 0.28,
        key > 0.58,
        luma.std(2),
        *luma.quantile(torch.tensor([0.05, 0.95]), 2),
    ]
    looks += [colour[..., 0] - colour[..., 1], colour[..., 2] - colour[..., 1]]
    groups = (["night"], ["dim"], ["interior", "dim"], ["backlit"])
    flags = [is_of(kinds, *names)[:, None].expand_as(key) for names in groups]
    fits = [
        _ridge(gists, torch.stack(targets, 2).float(), known)
        for targets, known in (
            (looks, torch.ones_like(kinds, dtype=torch.bool)),
            (flags, kinds >= 0),
        )
    ]
    weights, expected = (torch.cat(x, -1) for x in zip(*fits, strict=True))
    probe.weight.copy_(weights[:-1].T)
    probe.bias.copy_(weights[-1])
    return expected


def _ridge(features: Tensor, targets: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Weights with the bias last, and out-of-fold predictions, of standardised targets."""
    shares = known[:, None, None] / known.sum().clamp_min(1) / features.shape[1]
    centre, spread = (shares * features).sum((0, 1)), features.std((0, 1)) + 0.05
    targets = targets - (shares * targets).sum((0, 1))
    targets = targets / ((shares * targets**2).sum((0, 1)).sqrt() + 1e-3)
    spread[:CONCEPTS] *= CONCEPT_DOUBT
    x = (features - centre) / spread
    fold = torch.arange(len(x)) % FOLDS
    rows = [torch.cat([x, targets], 2)[known & (fold == k)].flatten(0, 1) for k in range(FOLDS)]
    width = x.shape[2]
    sums = torch.stack([part[:, :width].T @ part for part in rows])

    def solved(total: Tensor) -> Tensor:
        normal = total[:, :width] + RIDGE * torch.eye(width)
        weights: Tensor = torch.linalg.solve(normal, total[:, width:])
        return weights

    predictions = torch.zeros_like(targets)
    for k in range(FOLDS):
        predictions[fold == k] = x[fold == k] @ solved(sums.sum(0) - sums[k])
    weights = solved(sums.sum(0)) / spread[:, None]
    return torch.cat([weights, -centre[None] @ weights]), predictions
