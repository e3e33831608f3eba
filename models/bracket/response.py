"""The camera's curve and the frames' exposures, from the levels that frames give the same light.

Debevec and Malik's equations (1997), on levels of equal rank (Grossberg and Nayar 2003), which
neither noise nor a slight misalignment biases.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.bracket.alignment import Map
from models.bracket.arrays import Array, brightest, grey, ramp, square
from models.bracket.parameters import PARAMETERS as P

_MID_GREY = 117.6
_KNOTS = 255 * np.linspace(0.1, 1, P.knots) ** 2
_MID_TONES = np.array([50.0, 200.0])
_SAMPLES = 40_000
_GROUPS = 48
_FIRM = 1e4


def plain_stops(levels: Array) -> Array:
    """The base-2 logarithm of the light that sRGB gives a level."""
    signal = np.maximum(levels, 1e-3) / 255
    light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
    return np.asarray(np.log2(light))


@dataclass(frozen=True, eq=False)
class Response:
    bend: Array
    """Stops to add to sRGB's at each knot; none at mid-grey."""
    stops: Array
    """(frames, 3): the exposure of each channel, as white balance may change between frames."""
    ceiling: float
    """The level at which the camera clips."""

    def light(self, levels: Array) -> Array:
        def curve(levels: Array) -> Array:
            return np.asarray(2 ** (plain_stops(levels) + _bend_at(levels, self.bend)))

        # Many cameras crush their shadows, so that level 0 stands for some light.
        toe, above = curve(np.array([1, 2]) * (P.black + 1))
        crushed = max(2 * toe - above, 0) * (1 - levels / (P.black + 1)).clip(0)
        ramped = toe * levels / (P.black + 1) + crushed
        return np.where(levels < P.black + 1, ramped, curve(np.minimum(levels, self.ceiling)))


def fit_response(
    frames: Sequence[Array],
    seen: Sequence[Array],
    stated: Sequence[float | None],
    linear: bool,
    each: Map = map,
) -> Response:
    """From aligned levels, darkest frame first, and the mask of the pixels that each one has."""
    ceiling = _ceiling(frames)

    def with_next(index: int) -> Array:
        return _matches(frames[index], frames[index + 1], seen[index] & seen[index + 1], ceiling)

    matches = list(each(with_next, range(len(frames) - 1)))
    told = np.diff(np.array(stated, float))
    bend, steps = np.zeros(P.knots), np.array([_plain_step(x) for x in matches]).reshape(-1, 3)
    # Frames of one exposure say nothing of the curve, and need not know it.
    if not linear and steps[:, 1].sum() > P.least_span:
        bend, steps = _solved(matches, steps)
        # Pixels leave a power of the light open. EXIF settles it, or else sRGB's mid-tones do.
        plain = np.diff(plain_stops(_MID_TONES))[0]
        power = plain / max(plain + np.diff(_bend_at(_MID_TONES, bend))[0], 1)
        power *= _stated_power(told, power * steps[:, 1])
        bend, steps = power * bend + (power - 1) * plain_stops(_KNOTS), power * steps
    if not linear:
        # A camera's colour rendering alone makes slight tints, which would colour the highlights.
        tints = steps - steps[:, 1:2]
        steps = steps - tints * ramp(np.abs(tints), *P.least_tint[::-1])
    for index, match in enumerate(matches):
        if not len(match) and told[index] > 0:
            steps[index] = told[index]
    # Light must rise with the level, whatever few pixels said.
    rises = np.diff(bend).clip(-0.8 * np.diff(plain_stops(_KNOTS)))
    bend = np.append(0, rises.cumsum())
    bend -= _bend_at(np.array(_MID_GREY), bend)
    return Response(bend, np.vstack([np.zeros(3), steps.cumsum(0)]), ceiling)


def _bend_at(levels: Array, bend: Array) -> Array:
    return np.asarray(np.interp(plain_stops(levels), plain_stops(_KNOTS), bend))


def _ceiling(frames: Sequence[Array]) -> float:
    """Some cameras clip under the top code. Frames of different exposure then end at one level."""
    lightest, *others = (x[::3, ::3].reshape(-1, 3) for x in frames[::-1])
    darker = next((x for x in others if x.mean() < lightest.mean() - 8), None)
    if darker is None:
        return 255
    tops, its_tops = (np.quantile(x, 0.999, axis=0) for x in (lightest, darker))
    return float(min(tops[(np.abs(tops - its_tops) < 1) & (tops > 200)], default=255))


def _matches(darker: Array, lighter: Array, seen: Array, ceiling: float) -> Array:
    """Rows of a channel, a level of each frame for the same light, and how many pixels say so."""
    roughness = sum(
        cv2.morphologyEx(grey(x), cv2.MORPH_GRADIENT, square(1)) for x in (darker, lighter)
    )
    # Edges mix levels, which a curve does not survive. They serve if there is little else.
    usable = (seen > 0) & (brightest(darker) < ceiling - 2)
    smooth = usable & (roughness < 30)
    picked = np.flatnonzero(smooth if smooth.mean() > 0.1 else usable)
    picked = picked[:: len(picked) // _SAMPLES + 1]
    low, high = (x.reshape(-1, 3)[picked] for x in (darker, lighter))
    if len(picked) < 8:
        return np.empty((0, 4))
    # What moved is far from the level that its rank would give it.
    ranked = np.sort(low[:, 1]), np.sort(high[:, 1])
    off = np.minimum(
        np.abs(np.interp(low[:, 1], *ranked) - high[:, 1]),
        np.abs(np.interp(high[:, 1], *ranked[::-1]) - low[:, 1]),
    )
    steady = off < max(4, 4 * np.median(off))
    low, high = np.sort(low[steady].T), np.sort(high[steady].T)
    rows = []
    for channel in range(3):
        groups = ((low[channel] + high[channel]) * (_GROUPS / 512)).astype(int)
        counts = np.bincount(groups)
        means = [np.bincount(groups, x[channel]) / np.maximum(counts, 1) for x in (low, high)]
        sound = (counts > 2) & (means[0] > P.black) & (means[1] < ceiling - P.clip_fade[1])
        rows.append(np.stack([np.full(len(counts), channel), *means, counts], 1)[sound])
    return np.concatenate(rows)


def _errors(match: Array) -> Array:
    """How many stops off each row may be: a part of a level, the more for few pixels."""
    per_level = np.hypot(*(plain_stops(x + 1) - plain_stops(x) for x in match[:, 1:3].T))
    return np.asarray(per_level * np.sqrt(0.1 + 4 / match[:, 3] + 4 / match[:, 1]))


def _plain_step(match: Array) -> Array:
    """The stops between two frames in each channel, were their curve sRGB's."""
    if not len(match):
        return np.zeros(3)
    steps, weights = plain_stops(match[:, 2]) - plain_stops(match[:, 1]), _errors(match) ** -2.0
    return np.array(
        [
            np.quantile(steps, 0.5, weights=weights * share, method="inverted_cdf")
            for share in ((match[:, 0] == channel) + 1e-3 for channel in range(3))
        ]
    )


def _stated_power(told: Array, steps: Array) -> float:
    """The ratio of EXIF's steps to the pixels' that most agree on, if a camera could have it."""
    ratios = (told / np.maximum(steps, 1e-3))[steps > 0.2]
    ratios = ratios[(ratios > P.powers[0]) & (ratios < P.powers[1])]
    if not len(ratios):
        return 1
    agreeing = np.abs(ratios[:, None] * steps - told) < P.exif_slack
    best = agreeing[np.argmax(agreeing.sum(1) - np.abs(np.log(ratios)))]
    return float(told[best].sum() / steps[best].sum())


def _solved(matches: Sequence[Array], steps: Array) -> tuple[Array, Array]:
    """The bend and the steps that fit the matches best, with the mean of `steps` kept."""
    rows, count = np.concatenate(matches), len(matches)
    pair = np.repeat(np.arange(count), [len(x) for x in matches])
    curve = np.stack(
        [_bend_at(rows[:, 2], x) - _bend_at(rows[:, 1], x) for x in np.eye(P.knots)], 1
    )
    terms = np.hstack([curve, -np.eye(3 * count)[3 * pair + rows[:, 0].astype(int)]])
    wanted = plain_stops(rows[:, 1]) - plain_stops(rows[:, 2])

    gaps = np.diff(plain_stops(_KNOTS))[:, None]
    turns = np.diff(np.diff(np.eye(P.knots), axis=0) / gaps, axis=0) / np.sqrt(gaps[1:])
    # Shoulders bend sharply.
    turns *= P.smoothness * np.interp(_KNOTS[1:-1, None], [150, 240], [1, 0.05])
    shares = np.bincount(pair, minlength=count) / len(pair)
    tints = np.kron(np.eye(count), [[1, -1, 0], [0, -1, 1]])
    of_curve = np.vstack([turns, 1e-2 * np.eye(P.knots)])
    of_steps = np.vstack([_FIRM * np.kron(shares, [0, 1, 0]), 30 * tints, 1e-2 * np.eye(3 * count)])
    aims = np.concatenate(
        [[_FIRM * shares @ steps[:, 1]], np.zeros(2 * count), 1e-2 * steps.ravel()]
    )
    prior = np.zeros((terms.shape[1],) * 2)
    prior[: P.knots, : P.knots] = of_curve.T @ of_curve
    prior[P.knots :, P.knots :] = of_steps.T @ of_steps
    pull = np.append(np.zeros(P.knots), of_steps.T @ aims)

    errors, misses = _errors(rows), np.zeros(len(rows))
    for _ in range(5):
        weighted = terms.T / (errors**2 + misses**2 / 4)
        answer = np.linalg.solve(weighted @ terms + prior, weighted @ wanted + pull)
        misses = terms @ answer - wanted
    return answer[: P.knots], answer[P.knots :].reshape(-1, 3)
