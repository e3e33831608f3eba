"""What EXIF says of a bracket's frames. It needs no torch."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from PIL.ExifTags import Base as Tag

from imaging.metadata import Metadata, text_of

# Light goes with the time and the sensitivity, and against the square of the f-number.
_POWERS = {Tag.ExposureTime: 1, Tag.ISOSpeedRatings: 1, Tag.FNumber: -2}


def stated_exposures(frames: Sequence[Metadata]) -> list[float | None]:
    """In stops from a common origin; None with no time. What some frames lack counts for none."""
    stops = [{tag: _stops(x, tag) for tag in _POWERS} for x in frames]
    timed = [x for x in stops if x[Tag.ExposureTime] is not None]
    shared = [tag for tag in _POWERS if all(x[tag] is not None for x in timed)]
    return [sum(x[tag] or 0 for tag in shared) if x in timed else None for x in stops]


def shutter_open(metadata: Metadata) -> tuple[float, float] | None:
    """From when to when, in seconds on the camera's clock."""
    stamp = text_of(metadata.capture.get(Tag.DateTimeOriginal))
    try:
        start = datetime.strptime(stamp, "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except ValueError:
        return None
    stops = _stops(metadata, Tag.ExposureTime)
    return start, start + (0 if stops is None else 2**stops)


def _stops(metadata: Metadata, tag: Tag) -> float | None:
    value = metadata.capture.get(tag)
    with suppress(TypeError, ValueError, LookupError, ZeroDivisionError):
        stops = _POWERS[tag] * math.log2(value[0] if isinstance(value, tuple) else value)  # type: ignore[arg-type]
        return stops if math.isfinite(stops) else None
    return None
