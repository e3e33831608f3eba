"""What a job makes. The pipeline returns it, the record stores it, and clients read it."""

from dataclasses import asdict
from typing import Any, Self

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from imaging.declared import Origin
from imaging.picture import Encoded


class ColourEncoding(BaseModel):
    """How the file's values stand for light."""

    primaries: str = Field(examples=["bt709"])
    transfer: str = Field(examples=["srgb"])
    scale: float = Field(description="The luminance of the value 1.0, in cd/m2.", examples=[203])
    headroom: float | None = Field(description="Stops above white that a gain map reaches.")


class Image(BaseModel):
    """A file that a job made."""

    url: str = Field(examples=["/jobs/6f1c0d9be2a44c58a7b3e5d20c9f8a41/result"])
    media_type: str = Field(examples=["image/jpeg"])
    size: int = Field(description="In bytes.", examples=[1843022])
    width: int = Field(examples=[4000])
    height: int = Field(examples=[3000])
    encoding: ColourEncoding
    data: SkipJsonSchema[bytes] = Field(default=b"", exclude=True, repr=False)

    @classmethod
    def of(cls, file: Encoded, **fields: Any) -> Self:
        """It has no URL until it is stored."""
        return cls(url="", size=len(file.data), **asdict(file), **fields)


class Exposure(Image):
    """One predicted exposure of the stack."""

    name: str = Field(examples=["darker"])
    stops: float = Field(description="Its exposure against the photo's.", examples=[-3])


class Frame(BaseModel):
    """One file of a bracket."""

    name: str = Field(examples=["IMG_0412.jpg"])
    stops: float | None = Field(description="Its exposure against the reference's.", examples=[-2])
    shift: list[float] | None = Field(
        description="Pixels to the right and down that its centre lay from the reference's.",
        examples=[[3.4, -1.2]],
    )
    reference: bool = Field(description="Whether the result has its view and metadata.")
    left_out: str | None = Field(default=None, description="Why it was not merged, if it was not.")


class InputColour(BaseModel):
    """What the upload's values were taken to be, and on whose word."""

    primaries: str = Field(description="As in `input_primaries`, `camera` or `other`.")
    transfer: str = Field(description="As in `input_transfer`, or `other`.")
    primaries_from: Origin
    transfer_from: Origin


class Result(Image):
    model_version: str
    used_gain_map: bool = Field(description="Whether the upload's own gain map gave the HDR.")
    ignored_gain_map: bool = Field(
        default=False, description="Whether the upload has a gain map of a kind that is not read."
    )
    input: InputColour | None = None
    look: str | None = Field(
        default=None, description="Given as the option `look`, renders another picture this way."
    )
    frames: list[Frame] = Field(default=[], description="A bracket's files, in the order sent.")
    stack: list[Exposure] = Field(description="The predicted exposures, with `stack=true`.")
    seconds: dict[str, float] = Field(description="The worker's time by stage.")

    @property
    def files(self) -> dict[str, Image]:
        return {"result": self} | {exposure.name: exposure for exposure in self.stack}
