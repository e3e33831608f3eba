"""What a caller may say about a file, and what the file was then taken to be."""

from dataclasses import dataclass
from typing import Literal

InputPrimaries = Literal["bt709", "display-p3", "bt2020", "acescg", "aces2065-1"]
InputTransfer = Literal["linear", "srgb", "pq", "hlg"]
Origin = Literal["tag", "option", "default"]


@dataclass(frozen=True)
class Request:
    """How to read a file. Declared colour goes before the file's own tags."""

    layer: str | None = None
    primaries: InputPrimaries | None = None
    transfer: InputTransfer | None = None
    enough: int | None = None
    """The longest side of any copy that will be asked for, if that is less than the whole."""
    as_frame: bool = False
    """For a bracket: a raw file's clipped highlights stay at the top code."""

    @property
    def declares_colour(self) -> bool:
        return bool(self.primaries or self.transfer)


@dataclass(frozen=True)
class Interpretation:
    primaries: str = "bt709"
    """An `InputPrimaries`, `camera` for a raw file, or `other`."""
    transfer: str = "linear"
    """An `InputTransfer`, or `other`."""
    primaries_from: Origin = "default"
    transfer_from: Origin = "default"
