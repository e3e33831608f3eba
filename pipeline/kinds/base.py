"""What every kind of job has: input files and options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from imaging.declared import InputPrimaries, InputTransfer
from pipeline.catalogue import DEFAULT_MODEL, ModelName
from pipeline.looks import LookFormat

KindName = Literal["tonemap", "inverse-tonemap"]

MOST_FRAMES = 15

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

# `Kind.parse` checks it. The type does not, since a stored job may hold one of an earlier version.
Look = Annotated[
    str | None,
    Field(max_length=1000, description="An earlier result's look: render as that picture was."),
]


class BaseOptions(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        # Or a generated client could not tell one kind's options from another's.
        json_schema_serialization_defaults_required=True,
    )

    kind: ClassVar[KindName]

    reference: int | None = Field(
        default=None,
        ge=1,
        le=MOST_FRAMES,
        description="The frame of a bracket whose view is kept; 1 is the first file sent. "
        "By default the middle exposure.",
    )
    input_primaries: InputPrimaries | None = Field(
        default=None, description="The image's primaries, whatever its tags say."
    )
    input_transfer: InputTransfer | None = Field(
        default=None, description="How the image's values stand for light, whatever its tags say."
    )

    @field_validator("look", check_fields=False)
    @classmethod
    def _usable_look(cls, look: str | None, info: ValidationInfo) -> str | None:
        if look is not None and info.context:
            try:
                info.context.look.decode(look)
            except ValueError as error:
                raise PydanticCustomError("look", "{cause}", {"cause": str(error)}) from None
        return look

    @property
    def worker_model(self) -> ModelName:
        """The model whose workers run the job."""
        return DEFAULT_MODEL

    @property
    def decoding(self) -> dict[str, Any]:
        """What `imaging.reading.read` is told about the image."""
        return {"primaries": self.input_primaries, "transfer": self.input_transfer}

    @property
    def extra_files(self) -> tuple[str, ...]:
        """The names of the JPEGs that come with the result."""
        return ()


@dataclass(frozen=True)
class FileField:
    name: str
    description: str
    most: int = 1


IMAGE = FileField(
    "file",
    "The image, whose bytes tell its format. Repeated, the frames of a bracket in any order.",
    most=MOST_FRAMES,
)


@dataclass(frozen=True)
class Kind:
    """Routes, OpenAPI, flags and the page's form all derive from this."""

    summary: str
    options: type[BaseOptions]
    runner: str
    """`module:function`, imported only by the process that runs the job."""
    result_label: str
    """What a download's name gets after the upload's."""
    takes_hdr: bool
    look: LookFormat
    extra_inputs: tuple[FileField, ...] = ()

    @property
    def name(self) -> KindName:
        return self.options.kind

    @property
    def file_fields(self) -> dict[str, FileField]:
        return {field.name: field for field in (IMAGE, *self.extra_inputs)}

    @property
    def formats(self) -> tuple[str, ...]:
        """The default comes first."""
        return get_args(self.options.model_fields["format"].annotation)

    def parse(self, values: Mapping[str, Any]) -> Any:
        """The options of a new job. Raises pydantic's ValidationError."""
        return self.options.model_validate(values, context=self)


def file_ending(format: str) -> str:
    return {"jpeg": "jpg", "ultrahdr": "jpg", "png16": "png", "tiff": "tif"}.get(format, format)
