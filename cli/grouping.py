"""Finds the brackets among a shoot's files, by time, likeness and exposure."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from imaging.errors import ImageError
from imaging.metadata import Metadata
from imaging.raster import Samples, thread_count
from imaging.reading import glance, probe
from models.bracket.alignment import link
from models.bracket.response import plain_stops
from pipeline.bracket_exif import shutter_open, stated_exposures
from pipeline.kinds.base import MOST_FRAMES

_SIDE = 256
# Seconds. A bracket that is set by hand takes its time.
_LONGEST_PAUSE = 120
_USUAL_PAUSES, _SPARE_SECONDS = 4, 5
# Stops. Light changes by itself too, so more is asked of frames whose EXIF is the same.
_LEAST_STEP, _LEAST_UNSTATED_STEP = 0.25, 1.0
_RANKS = np.linspace(0.002, 0.998, 200)


@dataclass(frozen=True, eq=False)
class _Photo:
    path: Path
    series: tuple[object, ...]
    """What the frames of one bracket share. It keeps a camera's raw and JPEG twins apart."""
    preview: Samples
    tones: Samples
    metadata: Metadata
    taken: tuple[float, float] | None


def find_brackets(paths: Sequence[Path]) -> list[list[Path]]:
    """Every path once, in groups in the order given. What is in no bracket is a group of one."""
    series = defaultdict(list)
    with ThreadPoolExecutor(thread_count()) as pool:
        for photo in filter(None, pool.map(_photo, paths)):
            series[photo.series].append(photo)
    group_of = {
        photo.path: bracket[0].path
        for photos in series.values()
        for view in _views(_in_order(photos))
        for burst in _bursts(view)
        for bracket in _without_repeats(burst)
        for photo in bracket
    }
    groups = defaultdict(list)
    for path in paths:
        groups[group_of.get(path, path)].append(path)
    return list(groups.values())


def _photo(path: Path) -> _Photo | None:
    """None for what cannot be a frame. Converting it alone will say what is wrong with it."""
    try:
        with path.open("rb") as file:
            header = probe(file)
            if header.hdr and header.format != "raw":
                return None
            preview, metadata = glance(file.read(), _SIDE)
    except ImageError, OSError:
        return None
    series = path.parent, header.format, header.width, header.height
    tones = np.quantile(preview[..., 1], _RANKS)
    return _Photo(path, series, preview, tones, metadata, shutter_open(metadata))


def _in_order(photos: list[_Photo]) -> list[_Photo]:
    """By time where all have one, and by name, with numbers as numbers."""
    timed = all(photo.taken for photo in photos)

    def place(photo: _Photo) -> tuple[float, str]:
        name = re.sub(r"\d+", lambda digits: digits[0].zfill(20), photo.path.name)
        return photo.taken[0] if timed and photo.taken else 0, name

    return sorted(photos, key=place)


def _pause(first: _Photo, second: _Photo) -> float:
    return max(second.taken[0] - first.taken[1], 0) if first.taken and second.taken else 0


def _views(photos: list[_Photo]) -> Iterator[list[_Photo]]:
    view = photos[:1]
    for photo in photos[1:]:
        nearest = min(view[-MOST_FRAMES:], key=lambda x: np.abs(x.tones - photo.tones).mean())
        if _pause(view[-1], photo) > _LONGEST_PAUSE or not _alike(nearest, photo):
            yield view
            view = []
        view.append(photo)
    yield view


def _alike(first: _Photo, second: _Photo) -> bool:
    joint = link(first.preview, second.preview)
    # A blank frame shows no view, so only the clock can vouch for it.
    return joint.holds or (not joint.differs and bool(first.taken and second.taken))


def _bursts(view: list[_Photo]) -> Iterator[list[_Photo]]:
    pauses = [_pause(*pair) for pair in pairwise(view)]
    longest = _USUAL_PAUSES * statistics.median_low(pauses or [0]) + _SPARE_SECONDS
    cuts = [index + 1 for index, pause in enumerate(pauses) if pause > longest]
    return (view[start:stop] for start, stop in pairwise([0, *cuts, len(view)]))


def _without_repeats(burst: list[_Photo]) -> Iterator[list[_Photo]]:
    """An exposure that comes again begins the next bracket."""
    bracket: list[_Photo] = []
    for photo in burst:
        if len(bracket) == MOST_FRAMES or any(_same_exposure(x, photo) for x in bracket):
            yield bracket
            bracket = []
        bracket.append(photo)
    yield bracket


def _same_exposure(first: _Photo, second: _Photo) -> bool:
    one, other = stated_exposures([first.metadata, second.metadata])
    stated = None if one is None or other is None else abs(one - other)
    tones = np.stack([first.tones, second.tones])
    sound = ((tones > 8) & (tones < 248)).all(0)
    if not sound.any():
        return stated < _LEAST_STEP if stated is not None else np.ptp(tones.mean(1)) < 1
    step = abs(np.median(np.diff(plain_stops(tones[:, sound]), axis=0)))
    unstated = stated is not None and stated < _LEAST_STEP
    return bool(step < (_LEAST_UNSTATED_STEP if unstated else _LEAST_STEP))
