"""The opcodes of a DNG file that change brightness (DNG 1.7, chapter 7). Others are skipped."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

import numpy as np

from imaging.binary import take, unpack
from imaging.raster import Floats, Samples

VIGNETTE, POLYNOMIAL, GAIN_MAP = 3, 8, 9
_MAX_OPCODES = 64

# From values, their rows and columns as shares of the image, and their plane, to new values.
Change = Callable[[Floats, Samples, Samples, int], Samples]


@dataclass(frozen=True)
class Opcode:
    kind: int
    size: tuple[int, int]
    """The height and width of the image that it acts on."""
    rows: range
    columns: range
    planes: range
    change: Change

    def apply(self, strip: Floats, top: int, colours: Samples | None = None) -> None:
        """Changes a strip in place. `colours` tells each pixel's plane in a mosaic."""
        rows = self.rows[max(0, -((self.rows.start - top) // self.rows.step)) :]
        down = slice(rows.start - top, max(rows.stop - top, 0), rows.step)
        area = down, slice(self.columns.start, self.columns.stop, self.columns.step)
        y = (np.arange(top, top + len(strip))[area[0]] + 0.5) / self.size[0]
        x = (np.arange(self.size[1])[area[1]] + 0.5) / self.size[1]
        count = strip.shape[2] if colours is None else 3
        for plane in (each for each in range(count) if each in self.planes):
            values = strip[(*area, plane if colours is None else 0)]
            mine = True if colours is None else colours[area] == plane
            np.copyto(values, self.change(values, y, x, plane), where=mine)


def parse(payload: bytes, height: int, width: int) -> list[Opcode]:
    file, found = BytesIO(payload), []
    for _ in range(unpack(file, ">I")[0] if payload else 0):
        kind, length = unpack(file, ">I8xI")
        fields = BytesIO(take(file, length))
        if kind == VIGNETTE:
            area = range(height), range(width), range(3)
            found.append(Opcode(kind, (height, width), *area, _vignette(fields, height / width)))
        elif kind in (POLYNOMIAL, GAIN_MAP):
            top, left, bottom, right, plane, planes, down, across = unpack(fields, ">8I")
            # An empty area stands for the whole image.
            if top >= bottom or left >= right:
                top, left, bottom, right = 0, 0, height, width
            area = (
                range(top, bottom, down),
                range(left, right, across),
                range(plane, plane + planes),
            )
            change = _gain_map(fields) if kind == GAIN_MAP else _polynomial(fields)
            found.append(Opcode(kind, (height, width), *area, change))
    if len(found) > _MAX_OPCODES:
        raise ValueError("it has too many opcodes")
    return found


def _gain_map(fields: BytesIO) -> Change:
    down, across, step_y, step_x, top, left, planes = unpack(fields, ">2I4dI")
    stated = np.frombuffer(take(fields, 4 * down * across * planes), ">f4")
    gains = stated.astype(np.float32).reshape(down, across, planes)

    def along_rows(table: Samples, places: Samples, origin: float, step: float) -> Samples:
        last = len(table) - 1
        index = np.interp(places, (origin, origin + last * step), (0, last))
        before: Samples = index.astype(int)
        after: Samples = np.minimum(before + 1, last)
        share: Samples = (index % 1).astype(np.float32)[:, None]
        first, second = table[before] * (1 - share), table[after] * share
        return np.asarray(first + second)

    def change(values: Floats, y: Samples, x: Samples, plane: int) -> Samples:
        rows = along_rows(gains[..., min(plane, planes - 1)], y, top, step_y)
        return values * along_rows(rows.T, x, left, step_x).T

    return change


def _polynomial(fields: BytesIO) -> Change:
    degree = min(unpack(fields, ">I")[0], 8)
    terms = np.array(unpack(fields, f">{degree + 1}d")[::-1], np.float32)
    return lambda values, *_: np.polyval(terms, values)


def _vignette(fields: BytesIO, aspect: float) -> Change:
    *terms, centre_x, centre_y = unpack(fields, ">7d")
    farthest = max(centre_x, 1 - centre_x) ** 2 + (aspect * max(centre_y, 1 - centre_y)) ** 2

    def change(values: Floats, y: Samples, x: Samples, _: int) -> Samples:
        squares = ((x - centre_x) ** 2 + (aspect * (y[:, None] - centre_y)) ** 2) / farthest
        return np.asarray(values * np.polyval([*terms[::-1], 1], squares))

    return change
