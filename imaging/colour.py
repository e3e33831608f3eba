"""Primaries, and the colour spaces that files declare."""

from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import cv2
import numpy as np

from imaging import transfer
from imaging.declared import Interpretation, Origin, Request
from imaging.errors import ImageError
from imaging.raster import Floats, Samples
from imaging.transfer import Curve, Values

Point = tuple[float, float]

D65 = (0.3127, 0.3290)
EQUAL_ENERGY = (1 / 3, 1 / 3)
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)


class Primaries(NamedTuple):
    red: Point
    green: Point
    blue: Point
    white: Point = D65

    @classmethod
    def of(cls, numbers: list[float]) -> "Primaries":
        """From x and y of red, green, blue and white."""
        return cls(*zip(numbers[0::2], numbers[1::2], strict=True))

    def to_xyz(self) -> Values:
        corners = np.array([(x, y, 1 - x - y) for x, y in self[:3]]).T
        plausible = (np.abs(np.array(self)) < 10).all() and self.white[1] > 0.01
        if not (plausible and abs(np.linalg.det(corners)) > 1e-6):
            raise ValueError("its chromaticities describe no colour space")
        return np.asarray(corners * np.linalg.solve(corners, white_xyz(self.white)))

    def to_bt709(self) -> Values:
        # Such channels hold plain XYZ: equal energy is their unit, not a white to adapt from.
        if np.allclose(self, XYZ, atol=1e-3):
            return XYZ_TO_BT709
        adapted = adaptation(white_xyz(self.white), white_xyz(D65))
        return np.asarray(XYZ_TO_BT709 @ adapted @ self.to_xyz())

    def from_bt709(self) -> Values:
        return np.asarray(np.linalg.inv(self.to_bt709()), np.float64)


def white_xyz(white: Point) -> Values:
    x, y = white
    return np.array([x / y, 1, (1 - x - y) / y])


def adaptation(source: Values, target: Values) -> Values:
    """The Bradford matrix from XYZ under one white to XYZ under another."""
    gains = (_BRADFORD @ target) / (_BRADFORD @ source)
    return np.asarray(np.linalg.inv(_BRADFORD) @ np.diag(gains) @ _BRADFORD)


BT709 = Primaries((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
DISPLAY_P3 = Primaries((0.68, 0.32), (0.265, 0.69), (0.15, 0.06))
BT2020 = Primaries((0.708, 0.292), (0.17, 0.797), (0.131, 0.046))
XYZ = Primaries((1, 0), (0, 1), (0, 0), EQUAL_ENERGY)
_ACES_WHITE = (0.32168, 0.33767)
ACES_AP0 = Primaries((0.7347, 0.2653), (0.0, 1.0), (0.0001, -0.077), _ACES_WHITE)
ACES_AP1 = Primaries((0.713, 0.293), (0.165, 0.83), (0.128, 0.044), _ACES_WHITE)
NAMES = {
    BT709: "bt709",
    DISPLAY_P3: "display-p3",
    BT2020: "bt2020",
    ACES_AP1: "acescg",
    ACES_AP0: "aces2065-1",
}
NAMED = {name: primaries for primaries, name in NAMES.items()}
_NAMED_CURVES: dict[str, Curve] = {
    "linear": transfer.linear,
    "srgb": transfer.srgb_decode,
    "pq": transfer.pq_decode,
    "hlg": transfer.hlg_decode,
}

XYZ_TO_BT709 = np.asarray(np.linalg.inv(BT709.to_xyz()), np.float64)
LUMINANCE = BT709.to_xyz()[1]

# The code points of ITU-T H.273, which PNG, AVIF, HEIC, JPEG XL and ICC profiles share.
_UNSPECIFIED = 2
_SMPTE_C = Primaries((0.63, 0.34), (0.31, 0.595), (0.155, 0.07))
CICP_PRIMARIES = {
    1: BT709,
    2: BT709,
    4: Primaries((0.67, 0.33), (0.21, 0.71), (0.14, 0.08), (0.310, 0.316)),
    5: Primaries((0.64, 0.33), (0.29, 0.60), (0.15, 0.06)),
    6: _SMPTE_C,
    7: _SMPTE_C,
    9: BT2020,
    10: XYZ,
    11: DISPLAY_P3._replace(white=(0.314, 0.351)),
    12: DISPLAY_P3,
    22: Primaries((0.63, 0.34), (0.295, 0.605), (0.155, 0.077)),
}
CICP_CURVES: dict[int, Curve] = {
    # Stills tagged with a video camera's curve are shown as sRGB by browsers.
    **dict.fromkeys((1, 2, 6, 7, 13, 14, 15), transfer.srgb_decode),
    4: transfer.gamma(2.2),
    5: transfer.gamma(2.8),
    8: transfer.linear,
    16: transfer.pq_decode,
    17: transfer.gamma(2.6),
    18: transfer.hlg_decode,
}


@dataclass(frozen=True, eq=False)
class Space:
    """How samples become light: a curve for all channels or one for each, then a matrix."""

    curves: tuple[Curve, ...]
    to_bt709: Values
    narrow_range: bool = False
    """Black is at 16 and white at 235, scaled up to the samples' depth."""
    primaries_from: Origin = "tag"
    transfer_from: Origin = "tag"
    converted: bool = False
    """The samples were brought into this space from the file's own."""
    unsupported: tuple[str, ...] = ()
    """Of `primaries` and `transfer`, those that are tagged as something not known here."""

    @classmethod
    def of(cls, primaries: Primaries, curve: Curve) -> "Space":
        return cls((curve,), primaries.to_bt709())

    @classmethod
    def from_cicp(cls, primaries: int, curve: int, narrow_range: bool = False) -> "Space":
        known = {"primaries": primaries in CICP_PRIMARIES, "transfer": curve in CICP_CURVES}
        return cls(
            (CICP_CURVES.get(curve, transfer.srgb_decode),),
            CICP_PRIMARIES.get(primaries, BT709).to_bt709(),
            narrow_range,
            "default" if primaries == _UNSPECIFIED else "tag",
            "default" if curve == _UNSPECIFIED else "tag",
            unsupported=tuple(name for name in known if not known[name]),
        )

    def with_primaries(self, primaries: Primaries, origin: Origin = "tag") -> "Space":
        return replace(self, to_bt709=primaries.to_bt709(), primaries_from=origin)

    def with_curve(self, curve: Curve, origin: Origin = "tag") -> "Space":
        return replace(self, curves=(curve,), transfer_from=origin)

    def as_declared(self, request: Request) -> "Space":
        if missing := [name for name in self.unsupported if not getattr(request, name)]:
            raise ImageError(
                f"The image's colour tags are not supported ({' and '.join(missing)}). Export it "
                "as sRGB, Display P3, or BT.2020 with PQ or HLG, or say what it holds with "
                f"{' and '.join(f'input_{name}' for name in missing)}."
            )
        space = self
        if request.primaries:
            space = space.with_primaries(NAMED[request.primaries], "option")
        if request.transfer:
            space = space.with_curve(_NAMED_CURVES[request.transfer], "option")
        # What is left unsaid follows the standard of what was said: BT.2100, or ACES.
        if request.transfer and space.hdr and space.primaries_from == "default":
            space = space.with_primaries(BT2020, "default")
        if request.primaries in ("acescg", "aces2065-1") and space.transfer_from == "default":
            space = space.with_curve(transfer.linear, "default")
        return space

    def light_of(self, signal: Values) -> Floats:
        """A column for each curve."""
        with np.errstate(all="ignore"):
            return np.stack([curve(signal) for curve in self.curves], axis=-1).astype(np.float32)

    @property
    def hdr(self) -> bool:
        return self.curves[0] in (transfer.pq_decode, transfer.hlg_decode)

    @property
    def interpretation(self) -> Interpretation:
        ramp = np.linspace(0, 1, 32)
        gamuts = (
            name
            for primaries, name in NAMES.items()
            if np.allclose(self.to_bt709, primaries.to_bt709(), atol=5e-3)
        )
        curves = (
            name
            for name, known in _NAMED_CURVES.items()
            if all(np.allclose(curve(ramp), known(ramp), atol=1e-3) for curve in self.curves)
        )
        primaries, curve = (
            "other" if self.converted else next(x, "other") for x in (gamuts, curves)
        )
        return Interpretation(primaries, curve, self.primaries_from, self.transfer_from)


# What an untagged file is taken for.
SRGB = Space((transfer.srgb_decode,), BT709.to_bt709(), False, "default", "default")
LINEAR = SRGB.with_curve(transfer.linear, "default")


def is_identity(matrix: Values) -> bool:
    """Allows for the rounding in sRGB's many ICC profiles, so that they all decode alike."""
    return bool(np.abs(matrix - np.eye(3)).max() < 2e-3)


def convert(strip: Floats, matrix: Values) -> Floats:
    return strip if is_identity(matrix) else cast(Floats, cv2.transform(strip, matrix))


def luminance(strip: Floats) -> Floats:
    return cast(Floats, cv2.transform(strip, LUMINANCE[None]))


def brightest_channel(strip: Samples) -> Floats:
    # Nested in one line, such calls take mypy minutes.
    brighter: Floats = np.maximum(strip[..., 0], strip[..., 1])
    brightest: Floats = np.maximum(brighter, strip[..., 2])
    return brightest
