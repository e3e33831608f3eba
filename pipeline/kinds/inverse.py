"""The job that turns an ordinary photo into an HDR image."""

from typing import ClassVar, Literal

from pydantic import Field

from pipeline.kinds.base import BaseOptions, Kind, KindName, Look, MaxSize, Metadata, Quality
from pipeline.looks import LookFormat

InverseFormat = Literal["exr", "hdr", "tiff", "ultrahdr", "avif", "jxl", "png"]
LINEAR_FORMATS = {"exr", "hdr", "tiff"}
# The response at 28 levels, the lift's 12 steps, and whether the picture is a photo.
LOOK = LookFormat("inverse-tonemap", 1, 41)


class InverseOptions(BaseOptions):
    """Options for turning an ordinary photo into an HDR image."""

    kind: ClassVar[KindName] = "inverse-tonemap"

    format: InverseFormat = Field(
        default="exr", description="File format of the result; avif, jxl and png are PQ."
    )
    strength: float = Field(
        default=1, ge=0, le=2, description="How far ultrahdr and PQ formats rise; 0 is not at all."
    )
    headroom: float = Field(
        default=3, ge=0, le=5.6, description="Stops above white in ultrahdr and PQ formats."
    )
    stack: bool = Field(
        default=False, description="Also return the predicted darker and brighter exposures."
    )
    look: Look = None
    max_size: MaxSize = None
    quality: Quality = 92
    metadata: Metadata = "safe"

    @property
    def extra_files(self) -> tuple[str, ...]:
        return ("darker", "brighter") if self.stack else ()


INVERSE = Kind(
    "Turn an ordinary photo into an HDR image.",
    InverseOptions,
    "pipeline.inverse:run",
    result_label="hdr",
    takes_hdr=False,
    look=LOOK,
)
