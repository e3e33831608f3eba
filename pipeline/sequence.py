"""Looks for the frames of a sequence, which change too slowly to flicker or to undo a fade."""

from collections.abc import Mapping

import numpy as np

from pipeline.looks import LookFormat

KEY_FRAME_SPACING = 4
SMOOTHING_FRAMES = 40
# About half a level of 255 in the mid-tones, and ten stops in a time-lapse of 500 frames.
MOST_STOPS_A_FRAME = 0.02
MOST_OVEREXPOSURE_STOPS = 0.75
# Frames this far under their neighbours are the black of a fade, and say nothing of the scene.
BLACK_STOPS = 8


def key_frames(count: int) -> list[range]:
    """Runs of frames, of each of which one is worth measuring."""
    starts = sorted({*range(0, count, KEY_FRAME_SPACING), max(0, count - 1), count})
    return list(map(range, starts, starts[1:]))


class Steadied:
    """From the frames' own looks, by place."""

    def __init__(self, format: LookFormat, looks: Mapping[int, str]) -> None:
        self._format = format
        self._places = np.array(list(looks))
        self._values = np.array([format.decode(look) for look in looks.values()])
        if format.starts_with_level:
            own = self._values[:, 0]
            lit = own > [self._envelope(own, place) - BLACK_STOPS for place in looks]
            self._places, self._values = self._places[lit], self._values[lit]
            # The mean alone would blow out the bright end of a fade.
            means = [self._mean(place)[0] for place in self._places.tolist()]
            wanted = np.maximum(means, self._values[:, 0] - MOST_OVEREXPOSURE_STOPS)
            self._levels = [self._envelope(wanted, place) for place in self._places.tolist()]

    def at(self, place: int) -> str:
        values = self._mean(place)
        if self._format.starts_with_level:
            values[0] = float(np.interp(place, self._places, self._levels))
        return self._format.encode(values)

    def _mean(self, place: int) -> list[float]:
        distances = ((self._places - place) / SMOOTHING_FRAMES) ** 2 / 2
        return list(np.average(self._values, 0, np.exp(distances.min() - distances)))

    def _envelope(self, levels: np.ndarray, place: int) -> float:
        """The lowest line of limited slope that lies above all `levels`."""
        return float((levels - MOST_STOPS_A_FRAME * abs(self._places - place)).max())
