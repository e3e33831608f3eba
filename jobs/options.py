"""What a user may ask of a job. The API, the command line and the page all derive from these."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["tonemap", "inverse-tonemap"]
Model = Literal["compact", "sd15"]
TonemapFormat = Literal["jpeg", "png", "png16", "tiff", "webp", "avif", "ultrahdr"]
InverseFormat = Literal["exr", "hdr", "tiff", "ultrahdr", "avif", "jxl", "png"]

MaxSize = Annotated[
    int | None,
    Field(
        ge=1, le=1_000_000, description="Shrink the result to this many pixels on its long side."
    ),
]
Quality = Annotated[int, Field(ge=1, le=100, description="Quality of lossy formats.")]
Metadata = Annotated[
    Literal["safe", "all", "none"],
    Field(description="Metadata to carry over; safe leaves out location and serial numbers."),
]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TonemapOptions(_Strict):
    """Options for turning an HDR image into a picture for ordinary screens."""

    kind: ClassVar[Kind] = "tonemap"

    format: TonemapFormat = Field(default="jpeg", description="File format of the result.")
    model: Model = Field(
        default="compact", description="The bundled model, or the paper's on Stable Diffusion 1.5."
    )
    exposure: float = Field(default=0, ge=-4, le=4, description="Brighten or darken, in stops.")
    detail: float = Field(default=1, ge=0, le=2, description="Strength of local contrast.")
    saturation: float = Field(default=1, ge=0, le=2, description="Strength of colour; 0 is grey.")
    steps: int | None = Field(
        default=None, ge=1, le=50, description="Diffusion steps; by default the model's own."
    )
    seed: int = Field(default=0, ge=0, le=2**32 - 1, description="Seed of the sampling noise.")
    layer: str | None = Field(
        default=None, min_length=1, max_length=255, description="EXR part or layer to read."
    )
    max_size: MaxSize = None
    quality: Quality = 92
    metadata: Metadata = "safe"


class InverseOptions(_Strict):
    """Options for turning an ordinary photo into an HDR image."""

    kind: ClassVar[Kind] = "inverse-tonemap"

    format: InverseFormat = Field(
        default="exr", description="File format of the result; avif, jxl and png are PQ."
    )
    headroom: float = Field(
        default=3, ge=0, le=5.6, description="Stops above white in ultrahdr and PQ formats."
    )
    stack: bool = Field(
        default=False, description="Also return the predicted darker and brighter exposures."
    )
    max_size: MaxSize = None
    quality: Quality = 92
    metadata: Metadata = "safe"


Options = TonemapOptions | InverseOptions

OPTIONS: dict[Kind, type[Options]] = {"tonemap": TonemapOptions, "inverse-tonemap": InverseOptions}


def file_ending(format: str) -> str:
    return {"jpeg": "jpg", "ultrahdr": "jpg", "png16": "png", "tiff": "tif"}.get(format, format)
