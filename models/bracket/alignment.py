"""How one frame lies on another, and whether the two show one scene."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import cv2
import numpy as np

from models.bracket.arrays import (
    Array,
    blurred,
    covered,
    grey,
    halved,
    projected,
    rescaled,
    size_of,
    warped,
)
from models.bracket.parameters import PARAMETERS as P

# Like the built-in `map`, but it may use threads.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_LIKENESS_PIXELS = 20_000
_LEAST_CORNERS = 6
_REACH = 3


@dataclass(frozen=True, eq=False)
class Link:
    homography: Array
    """From the first frame's pixels to the second's."""
    likeness: float | None
    """None if the frames have too little detail in common to tell."""
    comparable: bool
    """Whether they both measured some of the same pixels."""

    @property
    def differs(self) -> bool:
        return self.likeness is not None and self.likeness < P.least_likeness

    @property
    def holds(self) -> bool:
        return self.comparable if self.likeness is None else not self.differs


def links(previews: Sequence[Array], each: Map = map) -> dict[tuple[int, int], Link]:
    """Links between frames in order of brightness: of neighbours, and round those that fail."""
    pairs = list(pairwise(range(len(previews))))
    found = dict(
        zip(pairs, each(lambda x: link(previews[x[0]], previews[x[1]]), pairs), strict=True)
    )
    for reach in range(2, _REACH + 1):
        for first in range(len(previews) - reach):
            if first + reach not in placed(found, first):
                joint = link(previews[first], previews[first + reach])
                if joint.likeness is not None:
                    found[first, first + reach] = joint
    return found


def placed(found: dict[tuple[int, int], Link], origin: int) -> dict[int, Array]:
    """The homography from frame `origin` to each frame that links lead to."""
    places, waiting = {origin: np.eye(3)}, [origin]
    for here in waiting:
        for pair, joint in found.items():
            if joint.holds and here in pair and (there := sum(pair) - here) not in places:
                step = joint.homography if here == pair[0] else np.linalg.inv(joint.homography)
                places[there] = step @ places[here]
                waiting.append(there)
    return places


def link(first: Array, second: Array) -> Link:
    """Of two 8-bit RGB frames of one size, whatever their exposures."""
    size, still = size_of(first), np.eye(3)
    here, there, levels = matched(first, second)
    pair = first[::4, ::4, 1], second[::4, ::4, 1]
    sound = (np.minimum(*pair) > P.black) & (np.maximum(*pair) < 255 - P.clip_fade[1])
    comparable = bool(sound.mean() > P.least_sound)
    if levels < P.least_levels:
        return Link(still, None, comparable)
    gain = min(255 / levels, 4)
    corners = _corners(here)
    best = Link(still, _likeness(here, there, still, gain), comparable)
    for guess in (lambda: still, lambda: _shift(here, there)):
        if (homography := _tracked(here, there, corners, guess(), rough=True)) is None:
            continue
        # Tones are matched again, since a shifted frame has other things in its histogram.
        finer = matched(first, warped(second, homography, size), covered(homography, size))
        if (rest := _tracked(finer[0], finer[1], corners, still, rough=False)) is not None:
            homography = homography @ rest
        likeness = _likeness(here, there, homography, gain)
        # A moving subject can make the right answer a little less alike than none.
        if likeness is None or likeness > (best.likeness or 0) - 0.05:
            best = Link(homography, likeness, comparable)
        if (best.likeness or 0) > 0.8:
            break
    return best


def matched(first: Array, second: Array, mask: Array | None = None) -> tuple[Array, Array, float]:
    """Both frames in grey with the same tones, and how many levels they have in common.

    Pixels of one rank get one value, which rises only as fast as the flatter frame does. So what
    either frame clipped or crushed is flat in both.
    """
    tables, spans = np.empty((2, 256, 3), np.float32), []
    for channel in range(3):
        counts = [cv2.calcHist([x], [channel], mask, [256], [0, 256]) for x in (first, second)]
        ends = [np.append(0, np.cumsum(x.ravel() + 1e-3, dtype=np.float64)) for x in counts]
        ranks = np.union1d(*ends)
        rises = [np.diff(np.interp(ranks, x, np.arange(257))) for x in ends]
        tone = np.append(0, np.minimum(*rises).cumsum())
        # A few stray pixels at either end do not make a range.
        low, high = np.interp([3, ranks[-1] - 3], ranks, tone)
        spans.append(high - low)
        for table, end in zip(tables, ends, strict=True):
            table[:, channel] = np.interp((end[1:] + end[:-1]) / 2, ranks, tone) - low
    levels = max(*spans, 1e-3)
    tables = (tables * min(255 / levels, 4)).clip(0, 255).round().astype(np.uint8)
    return grey(cv2.LUT(first, tables[:1])), grey(cv2.LUT(second, tables[1:])), levels


def _corners(image: Array) -> Array:
    small, factor = halved(image, P.grid_pixels)
    apart = np.sqrt(small.size / P.corners) / 2
    found = cv2.goodFeaturesToTrack(small, P.corners, 0.001, apart, blockSize=5)
    return np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2) * factor


def _shift(here: Array, there: Array) -> Array:
    """The translation that phase correlation finds, however large."""
    (first, factor), (second, _) = (halved(x, 4 * _LIKENESS_PIXELS) for x in (here, there))
    window = cv2.createHanningWindow(size_of(first), cv2.CV_32F)
    (right, down), _ = cv2.phaseCorrelate(first.astype("f4"), second.astype("f4"), window)
    return np.array([[1, 0, right * factor], [0, 1, down * factor], [0, 0, 1]])


def _tracked(here: Array, there: Array, corners: Array, guess: Array, rough: bool) -> Array | None:
    """The homography that the corners follow, by Lucas and Kanade's method."""
    if len(corners) < _LEAST_CORNERS:
        return None
    ends, found, _ = cv2.calcOpticalFlowPyrLK(
        here,
        there,
        corners,
        projected(guess, corners).astype(np.float32),
        winSize=(17, 17),
        maxLevel=5 if rough else 0,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03 if rough else 0.005),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    starts, ends = corners[found.ravel() > 0], ends[found.ravel() > 0]
    start = _background(starts, ends, size_of(here)) if rough else guess
    if start is None or len(starts) < _LEAST_CORNERS:
        return None
    return _fitted(starts, ends, start, size_of(here), 2.0 if rough else 0.5)


def _background(starts: Array, ends: Array, size: tuple[int, int]) -> Array | None:
    """Of the two commonest motions, the one more widely seen. The other is a subject's."""
    best, widest = None, 0
    for _ in range(2):
        if len(starts) < _LEAST_CORNERS:
            break
        motion, inliers = cv2.estimateAffinePartial2D(
            starts, ends, ransacReprojThreshold=max(size) / 400, maxIters=500
        )
        follows = inliers.ravel() > 0
        if follows.sum() < _LEAST_CORNERS or abs(np.hypot(*motion[0, :2]) - 1) > 0.2:
            break
        if (cells := len(np.unique(starts[follows] * 8 // size, axis=0))) > widest:
            best, widest = np.vstack([motion, [0, 0, 1]]), cells
        starts, ends = starts[~follows], ends[~follows]
    return best


def _fitted(
    starts: Array, ends: Array, start: Array, size: tuple[int, int], tolerance: float
) -> Array:
    """Reweighted least squares from `start`, rigid in whatever the corners leave open."""
    half = max(size) / 2
    pixels = np.array([[half, 0, size[0] / 2], [0, half, size[1] / 2], [0, 0, 1]])
    unit = np.linalg.inv(pixels)
    here, there = projected(unit, starts), projected(unit @ np.linalg.inv(start), ends)
    (x, y), (u, v), one, zero = here.T, there.T, np.ones(len(here)), np.zeros(len(here))
    across = np.stack([x, y, one, zero, zero, zero, -u * x, -u * y], 1)
    down = np.stack([zero, zero, zero, x, y, one, -v * x, -v * y], 1)
    terms, moves = np.concatenate([across, down]), (there - here).T.ravel()
    change = np.zeros(8)
    for _ in range(10):
        misses = np.hypot(*(terms @ change - moves).reshape(2, -1)) * half
        weights = np.tile(1 / (1 + (misses / tolerance) ** 2) ** 2, 2)
        weighted = terms.T * weights
        change = np.linalg.solve(weighted @ terms + P.rigidity * np.eye(8), weighted @ moves)
        tolerance = np.clip(2.5 * np.median(misses), 0.7 * tolerance, tolerance)
    return np.asarray(start @ pixels @ (np.eye(3) + np.append(change, 0).reshape(3, 3)) @ unit)


def _likeness(here: Array, there: Array, homography: Array, gain: float) -> float | None:
    """The correlation of coarse detail. Broad tones are alike in any two landscapes."""
    (first, factor), (second, _) = (halved(x, _LIKENESS_PIXELS) for x in (here, there))
    homography, size = rescaled(homography, 1 / factor), size_of(first)
    inside = covered(homography, size) > 0
    if inside.mean() < 0.4:
        return 0
    pair = first.astype("f4"), warped(second.astype("f4"), homography, size)
    one, other = ((blurred(x, 0.7) - blurred(x, 3))[inside] for x in pair)
    if max(np.abs(one).max(), np.abs(other).max()) < P.least_detail * gain:
        return None
    # Roots, so that one bright subject that moved does not outvote the rest.
    one, other = (x / np.sqrt(np.abs(x) + 4 * gain) for x in (one, other))
    return float((one * other).sum() / np.sqrt((one**2).sum() * (other**2).sum() + 1e-9))
