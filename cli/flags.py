"""Command-line flags, made from the definitions of the HTTP options and checked by them."""

from typing import Any, cast

import click
from click.core import ParameterSource
from pydantic import ValidationError

from jobs.options import OPTIONS, Kind, Options


def flags_of(kind: str) -> list[click.Parameter]:
    fields = OPTIONS[cast(Kind, kind)].model_json_schema()["properties"]
    return [_flag(name, field) for name, field in fields.items()]


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Without those left at their defaults, which OUT's ending or a service may choose."""
    source = click.get_current_context().get_parameter_source
    return {name: value for name, value in flags.items() if source(name) != ParameterSource.DEFAULT}


def options_from(kind: Kind, values: dict[str, Any]) -> Options:
    try:
        return OPTIONS[kind].model_validate(values)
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
