"""What a submission's query and form fields say."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from jobs.records import ProblemError
from pipeline.kinds import Kind, Options


class Handling(BaseModel):
    """What both jobs take beside their options: none of it changes the picture."""

    keep: bool = Field(
        default=False,
        description="Keep the upload until the job expires or is deleted, for use as a `source`.",
    )
    source: str | None = Field(
        default=None,
        max_length=255,
        description="The id of a job that was given `keep=true`, to use its upload and send none.",
    )
    webhook: str | None = Field(
        default=None,
        description="A URL on a host that the operator lists, to be told when the job has ended.",
        json_schema_extra={"format": "uri"},
    )


def parse_options(
    kind: Kind, pairs: Iterable[tuple[str, str]], **defaults: Any
) -> tuple[Options, Handling]:
    values: dict[str, str] = {}
    for name, value in pairs:
        if values.setdefault(name, value) != value:
            raise ProblemError(422, f"The option {name!r} is given twice, with different values.")
    handling = {name: values.pop(name) for name in Handling.model_fields if name in values}
    try:
        return kind.parse(defaults | values), Handling.model_validate(handling)
    except ValidationError as error:
        known = ", ".join([*kind.options.model_fields, *Handling.model_fields])
        faults = [
            f"There is no option {fault['loc'][0]!r}; /{kind.name} takes {known}."
            if fault["type"] == "extra_forbidden"
            else f"{fault['loc'][0]}={fault['input']!r}: {fault['msg']}."
            if fault["loc"]
            else f"{fault['msg']}."
            for fault in error.errors()
        ]
        raise ProblemError(422, " ".join(faults)) from None
