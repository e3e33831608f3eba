"""Which frames belong together, in what order, and which of them is the reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.bracket.alignment import Map, links, placed
from models.bracket.arrays import Array, brightest
from models.bracket.shots import Shot


@dataclass(frozen=True)
class Lineup:
    """Frames are named by their index among the shots."""

    reference: int
    places: dict[int, Array]
    """From the reference's small copy to that of each frame that can be merged, darkest first."""
    strangers: list[int]
    """Frames of another scene than the rest."""
    left_out: dict[int, str]


def line_up(shots: Sequence[Shot], reference: int | None = None, each: Map = map) -> Lineup:
    previews: list[Array] = list(each(Shot.preview, shots))
    tops = [brightest(np.ascontiguousarray(x[::4, ::4])) for x in previews]
    means = [float(x[::4, ::4].mean()) for x in previews]
    sound = [float(((x > 25) & (x < 235)).mean()) for x in tops]
    order = sorted(range(len(shots)), key=means.__getitem__)
    found = links([previews[index] for index in order], each)

    groups = [placed(found, rank) for rank in range(len(order))]
    largest = max(groups, key=lambda x: (len(x), sum(sound[order[rank]] for rank in x)))
    if reference is None:
        middle = (len(order) - 1) / 2
        reference = order[min(largest, key=lambda x: (abs(x - middle), -sound[order[x]]))]
    places = groups[order.index(reference)]

    differing = {rank for pair, joint in found.items() if joint.differs for rank in pair}
    # A frame that is nearly blank is unlike the others too, and is no one's mistake.
    strangers = [
        index
        for rank, index in enumerate(order)
        if rank not in largest and rank in differing and sound[index] > 0.1
    ]
    left_out = {
        index: _reason(means[index]) for rank, index in enumerate(order) if rank not in places
    }
    return Lineup(reference, {order[x]: places[x] for x in sorted(places)}, strangers, left_out)


def _reason(mean_level: float) -> str:
    if 25 < mean_level < 235:
        return "It has too few tones in common with the reference to be aligned."
    return f"It is too nearly {'black' if mean_level <= 25 else 'white'} to be aligned."
