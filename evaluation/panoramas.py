"""HDR panoramas: loading, a split by location, and the views that a camera would take of them."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
from numpy.typing import NDArray

Light = NDArray[np.float32]

# Interiors, streets, nights and landscapes that no model is trained on.
HELD_OUT = frozenset(
    {
        *("autoshop", "comfy", "hotel", "lebombo", "old", "thatch", "provence"),
        *("canary", "courtyard", "palermo", "portland"),
        *("hansaplatz", "moonless", "vignaioli"),
        *("blouberg", "epping", "ninomaru", "spaichingen"),
    }
)


@dataclass(frozen=True)
class Panorama:
    """An equirectangular scene in linear light, (h, 2h, 3)."""

    name: str
    light: Light

    @property
    def sky_only(self) -> bool:
        """Whether the lower half is made up."""
        return "puresky" in self.name or self.name.startswith("pmndrs_sky")

    @cached_property
    def brightest(self) -> tuple[float, float]:
        """The yaw and pitch of the sun, or of the strongest lamp."""
        rows, columns = self.light.shape[:2]
        row, column = divmod(int(self.light[..., 1].argmax()), columns)
        return 360 * (column / columns - 0.5), 180 * (0.5 - row / rows)


def location(name: str) -> str:
    """Panoramas of one place share their first word, whatever the season, hour or number."""
    return name.split("_")[0]


def load_panoramas(folder: Path, *, held_out: bool) -> list[Panorama]:
    """The training or the held-out part of a folder of EXR panoramas."""
    paths = [p for p in sorted(folder.glob("*.exr")) if (location(p.stem) in HELD_OUT) == held_out]
    if not paths:
        part = "held-out" if held_out else "training"
        raise FileNotFoundError(f"{folder} holds no {part} panoramas (*.exr)")
    return [Panorama(path.stem, _read(path)) for path in paths]


def _read(path: Path) -> Light:
    (channels,) = OpenEXR.File(str(path)).channels().values()
    # Lossy compression leaves negative values round the sun.
    return np.nan_to_num(channels.pixels[..., :3].astype(np.float32), posinf=65504).clip(1e-6)  # type: ignore[no-any-return]


def view(
    panorama: Panorama,
    size: tuple[int, int],
    *,
    yaw: float = 0,
    pitch: float = 0,
    fov: float = 80,
    aspect: float | None = None,
) -> Light:
    """A perspective view of (width, height) pixels. Angles are degrees; `fov` is the longer side's.

    An `aspect` (width over height) other than that of `size` gives a squeezed view.
    """
    width, height = size
    aspect = aspect or width / height
    reach = math.tan(math.radians(fov) / 2)
    right = np.linspace(-1, 1, width, dtype=np.float32)[None] * (reach * min(aspect, 1))
    up = np.linspace(1, -1, height, dtype=np.float32)[:, None] * (reach / max(aspect, 1))
    sin, cos = math.sin(math.radians(pitch)), math.cos(math.radians(pitch))
    up, ahead = up * cos + sin, cos - up * sin
    longitude = np.arctan2(right, ahead) + math.radians(yaw)
    latitude = np.arctan(up / np.sqrt(right**2 + ahead**2 + 1e-12))
    rows, columns = panorama.light.shape[:2]
    x = (longitude / math.tau + 0.5) * columns - 0.5
    y = ((0.5 - latitude / math.pi) * rows - 0.5).clip(0, rows - 1)
    seen = cv2.remap(panorama.light, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return np.asarray(seen, dtype=np.float32)


def random_view(
    panorama: Panorama, size: tuple[int, int], rng: np.random.Generator, aspect: float | None = None
) -> Light:
    """A view that a photographer might take: mostly near the horizon, sometimes into the light."""
    fov = rng.uniform(40, 105)
    yaw, pitch = rng.uniform(-180, 180), rng.normal(2, 14)
    if rng.random() < 0.15:
        yaw, pitch = panorama.brightest + fov * rng.uniform([-0.35, -0.3], [0.35, 0.05])
    if panorama.sky_only:
        pitch = fov / 2 + rng.uniform(0, 10)
    return view(panorama, size, yaw=float(yaw), pitch=float(pitch), fov=fov, aspect=aspect)
