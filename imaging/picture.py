"""What reading an image gives, and what writing one gives."""

from dataclasses import dataclass, field

from imaging.declared import Interpretation
from imaging.metadata import Metadata
from imaging.raster import Raster, Samples
from imaging.stored import Stored
from imaging.transfer import WHITE_NITS


@dataclass(frozen=True)
class Header:
    """What a file says of itself before any pixel is decoded. The size is the upright one."""

    format: str
    width: int
    height: int
    pixels: int
    """The most pixels that decoding allocates at once: gain maps, layers and windows count."""
    hdr: bool = False
    """True HDR, with no rendition for ordinary screens."""
    has_gain_map: bool = False
    layers: tuple[str, ...] = ()
    """The names that `layer` can take, the likeliest picture first."""


@dataclass(frozen=True)
class OriginalJpeg:
    """An uploaded JPEG that can be the base of an Ultra HDR file as it is."""

    data: bytes = field(repr=False)
    orientation: int


@dataclass(frozen=True, eq=False)
class Picture:
    light: Raster
    """All the light that the file holds, with any gain map applied. Always finite."""
    base: Raster | None = None
    """The rendition for ordinary screens; None for true HDR."""
    scene_referred: bool = False
    """The scale of `light` is arbitrary, as in a render, and was not chosen for a display."""
    alpha: Samples | None = None
    """Upright coverage (height, width), as stored; None if the picture is opaque."""
    premultiplied: bool = False
    metadata: Metadata = field(default_factory=Metadata)
    jpeg: OriginalJpeg | None = None
    interpretation: Interpretation = field(default_factory=Interpretation)
    stored: Stored | None = None
    """The integer samples behind the light, less any gain map; None for floats and drafts."""
    unused_gain_map: bool = False
    """The file has a gain map, of a kind that is not read."""

    @property
    def hdr(self) -> bool:
        return self.base is None

    @property
    def has_gain_map(self) -> bool:
        return self.base is not None and self.base is not self.light


@dataclass(frozen=True)
class Encoding:
    """How to read the numbers in a written file."""

    primaries: str
    """`bt709`, `display-p3`, `bt2020`, or `icc` for a kept JPEG's own profile."""
    transfer: str
    """`srgb`, `linear`, `pq`, or `icc` likewise."""
    scale: float = WHITE_NITS
    """The luminance of the value 1.0, in cd/m2."""
    headroom: float | None = None
    """Stops above white that the gain map reaches, if there is one."""


@dataclass(frozen=True)
class Encoded:
    data: bytes = field(repr=False)
    media_type: str
    width: int
    height: int
    encoding: Encoding
