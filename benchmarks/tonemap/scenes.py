"""Scores on real HDR photographs, by day and in the dark."""

from collections.abc import Iterable

import numpy as np

from benchmarks.peers import Codes
from benchmarks.tonemap.jobs import luma
from evaluation.tonemap_scores import score
from imaging.raster import Floats

HEADER = (
    *("TMQI", "S", "N", "NIQE", "Black point", "Reversals %", "Lost %"),
    *("Luma of dark scenes", "TMQI of all"),
)
DECIMALS = (3, 3, 3, 2, 1, 2, 2, 0, 3)
DARK = {"Flamingo", "Peppermill", "bigFogMap", "CandleGlass", "PrismsLenses", "StillLife"}


def row(scenes: dict[str, Floats], pictures: list[Codes]) -> list[str]:
    """The first seven columns are of day scenes."""
    scores = np.array(list(map(score, scenes.values(), pictures)))
    dark = np.isin(list(scenes), list(DARK))
    lumas = np.array([luma(picture).mean() for picture in pictures])
    darkness = lumas[dark].mean() if dark.any() else np.nan
    return cells([*scores[~dark].mean(0), darkness, scores[:, 0].mean()])


def cells(values: Iterable[float]) -> list[str]:
    pairs = zip(values, DECIMALS, strict=True)
    return ["" if np.isnan(x) else f"{x:.{places}f}" for x, places in pairs]
