"""Command-line flags, made from the definitions of the HTTP options and checked by them."""

from pathlib import Path
from typing import Any, cast

import click
from click.core import ParameterSource
from pydantic import ValidationError

from pipeline.kinds import Kind, Options
from pipeline.kinds.base import BaseOptions


def flags_of(kind: Kind) -> list[click.Parameter]:
    file = click.Path(exists=True, dir_okay=False, path_type=Path)
    inputs = [
        click.Option([_spelled(x.name)], type=file, help=x.description) for x in kind.extra_inputs
    ]
    fields = kind.options.model_json_schema()["properties"]
    own_first = sorted(fields, key=lambda name: name in BaseOptions.model_fields)
    return [*inputs, *(_flag(name, fields[name]) for name in own_first)]


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Without those left at their defaults, which OUT's ending or a service may choose."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in flags.items() if source(name) != ParameterSource.DEFAULT}


def options_from(kind: Kind, values: dict[str, Any]) -> Options:
    try:
        return cast(Options, kind.parse(values))
    except ValidationError as error:
        fault = error.errors()[0]
        raise click.BadParameter(fault["msg"], param_hint=_spelled(str(fault["loc"][0]))) from None


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def _flag(name: str, field: dict[str, Any]) -> click.Option:
    rules = field.get("anyOf", [field])[0]
    if rules["type"] == "boolean":
        return click.Option([_spelled(name)], is_flag=True, help=field["description"])
    return click.Option(
        [_spelled(name)],
        type=_value_type(rules),
        metavar="N" if "minimum" in rules else None,
        help=field["description"],
        default=field["default"],
        show_default=True,
    )


def _value_type(rules: dict[str, Any]) -> Any:
    if "enum" in rules:
        return click.Choice(rules["enum"])
    if rules["type"] == "string":
        return str
    bounded = click.IntRange if rules["type"] == "integer" else click.FloatRange
    return bounded(rules["minimum"], rules["maximum"])
