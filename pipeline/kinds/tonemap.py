"""The job that turns an HDR image into a picture for ordinary screens."""

from typing import Any, ClassVar, Literal

from pydantic import Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from pipeline.catalogue import DEFAULT_MODEL, ModelName
from pipeline.kinds.base import (
    BaseOptions,
    FileField,
    Kind,
    KindName,
    Look,
    MaxSize,
    Metadata,
    Quality,
)
from pipeline.looks import LookFormat

TonemapFormat = Literal["jpeg", "png", "png16", "tiff", "webp", "avif", "ultrahdr"]

LOOK = LookFormat("tonemap", 1, 37, starts_with_level=True)
NIR = FileField("nir", "A near-infrared image of the same view, aligned with it, to fuse with it.")


class TonemapOptions(BaseOptions):
    """Options for turning an HDR image into a picture for ordinary screens."""

    kind: ClassVar[KindName] = "tonemap"

    format: TonemapFormat = Field(default="jpeg", description="File format of the result.")
    model: ModelName = Field(
        default=DEFAULT_MODEL,
        description="The bundled model, or the paper's on Stable Diffusion 1.5.",
    )
    metering: Literal["scene", "even"] = Field(
        default="scene",
        description="Keep a night dark and snow bright, or bring every scene to middle grey.",
    )
    white_balance: Literal["none", "auto"] = Field(
        default="none", description="Whether to take off the colour cast of lamps."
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
    look: Look = None
    max_size: MaxSize = None
    quality: Quality = 92
    metadata: Metadata = "safe"

    @field_validator("metering", "white_balance", "look")
    @classmethod
    def _needs_the_scene_reader(cls, value: str | None, info: ValidationInfo) -> str | None:
        default = cls.model_fields[str(info.field_name)].default
        if value != default and info.data.get("model", DEFAULT_MODEL) != DEFAULT_MODEL:
            raise PydanticCustomError(
                "model", "Only the model compact reads a scene. Leave out this option, or `model`"
            )
        return value

    @property
    def worker_model(self) -> ModelName:
        return self.model

    @property
    def decoding(self) -> dict[str, Any]:
        return super().decoding | {"layer": self.layer}


TONEMAP = Kind(
    "Turn an HDR image into a picture for ordinary screens.",
    TonemapOptions,
    "pipeline.tonemap:run",
    result_label="sdr",
    takes_hdr=True,
    look=LOOK,
    extra_inputs=(NIR,),
)
