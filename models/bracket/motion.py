"""What moved between frames, on small copies: followed where it can be, and rejected elsewhere."""

import cv2
import numpy as np

from models.bracket.arrays import (
    Array,
    blurred,
    brightest,
    grey,
    ramp,
    remapped,
    size_of,
    spread,
    square,
)
from models.bracket.fusion import Estimate, Sensor, near_clipped
from models.bracket.parameters import PARAMETERS as P

# OpenCV's flow needs room for its patches.
_SHORTEST_SIDE = 48


class Survey:
    """The merge on the grid, which judges each frame by those before it."""

    def __init__(self, sensor: Sensor, grid: Array) -> None:
        self.known, self._step, self._top = sensor.read(grid), sensor.step(grid), sensor.top

    def add(
        self, sensor: Sensor, grid: Array, seen: Array, darker: bool
    ) -> tuple[Array | None, Array, Array]:
        """The frame's flow in cells, how far it can be trusted, and the share that it got."""
        known, flow = self.known, None
        other, step = sensor.read(grid), sensor.step(grid)
        changed = _moved(known, other, self._step + step)
        # Where nothing is clipped, the reference can do without a frame that does not fit.
        needed = near_clipped(known.clipped) * darker
        if (changed * seen * needed).mean() > P.worth_following:
            flow = _followed(known.light, other.light, sensor.top / 100, self._top)
        if flow is not None:
            grid = remapped(grid, flow)
            other, step = sensor.read(grid), sensor.step(grid)
            changed = _moved(known, other, self._step + step)
        trust = _clear_of(changed, seen)
        if (changed * needed).any():
            # Between stirring twigs, it still knows the sky better than any guess.
            bodies = cv2.dilate(_moved(known, other, self._step + step, P.stir), square(2 * P.stir))
            trust = cv2.max(trust, _clear_of(changed & bodies, seen) * needed)
        share = brightest(known.add(other, trust, P.grid_agreement, darker))
        self._step += share * (step - self._step)
        self._top = max(self._top, sensor.top)
        return flow, trust, share


def _moved(known: Estimate, other: Estimate, level: Array, reach: int = 1) -> Array:
    """1 where either is unlike every cell of the other within reach. `level` is a level's light."""
    near = square(reach)

    def above(upper: Estimate, lower: Estimate) -> Array:
        gap = cv2.max(
            upper.light - cv2.dilate(lower.light, near), cv2.erode(upper.light, near) - lower.light
        )
        # Cameras bend their highlights in ways that no one curve tells.
        share = P.moved_share * (1 + brightest(upper.clipped))
        allowed = P.moved_levels * level + share * brightest(upper.light)
        # Anything may be brighter than a clipped pixel.
        sound = 1 - cv2.dilate(brightest(lower.clipped), square(1))
        return np.asarray(brightest(gap) / allowed * sound)

    beyond = cv2.max(above(known, other), above(other, known)) > 1
    # Specks are noise, or are left to the test of each pixel at full size.
    return (cv2.blur(beyond.astype(np.float32), (3, 3)) > 0.3).astype(np.uint8)


def _clear_of(changed: Array, seen: Array) -> Array:
    """From 0 to 1: how far a frame may be used, given what moved and which cells it has."""
    mask = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, square(P.margin)) | (seen == 0)
    mask = cv2.dilate(mask, square(P.margin)).astype(np.float32)
    return ramp(blurred(mask, P.margin / 2), 0.9, 0.02)


def _followed(known: Array, other: Array, darkest: float, lightest: float) -> Array | None:
    """The (h, w, 2) flow to where `other` shows each pixel of `known`, or None if none helps.

    It is zero but where it matches much better than none, and is smooth, as a body's motion is.
    Only light between `darkest` and `lightest` is compared.
    """
    if min(size_of(known)) < _SHORTEST_SIDE:
        return None
    span = np.log(lightest / darkest + 1)
    here, there = (
        cv2.convertScaleAbs(cv2.log(grey(x.clip(0, lightest)) / darkest + 1), alpha=255 / span)
        for x in (known, other)
    )
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(0)
    finder.setPatchStride(5)
    finder.setGradientDescentIterations(10)
    finder.setVariationalRefinementIterations(1)
    flow = finder.calc(here, there, None)  # type: ignore[call-overload]
    before, after = (
        blurred(cv2.absdiff(here, x).astype(np.float32), 3) + 1.5
        for x in (there, remapped(there, flow))
    )
    torn = cv2.morphologyEx(flow, cv2.MORPH_GRADIENT, square(2))
    helps = ramp(before / after, *P.flow_gain) * ramp(cv2.max(*cv2.split(torn)), 2, 1)
    helps *= ramp(
        cv2.magnitude(*cv2.split(flow)) / max(here.shape), P.longest_flow, 0.7 * P.longest_flow
    )
    if helps.mean() < 1e-3:
        return None
    # Clipped and plain parts move with the edges round them.
    edges = cv2.morphologyEx(here, cv2.MORPH_GRADIENT, square(2)).astype(np.float32)
    edges = ramp(edges, 4, 16)
    share = ramp(blurred(spread(helps, edges), 3), 0.1, 0.4)
    return np.asarray(spread(flow, edges * helps) * cv2.merge([share, share]))
