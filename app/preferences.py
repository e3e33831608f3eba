"""What a request's Accept (RFC 9110) and Prefer (RFC 7240) headers ask for, on all their lines."""

import re
from urllib.request import parse_http_list

from starlette.datastructures import Headers

from jobs.records import ProblemError
from pipeline.kinds import Kind

WAIT = re.compile(r'wait\s*=\s*"?([0-9]{1,18})', re.IGNORECASE)
WEIGHT = re.compile(r";\s*q\s*=\s*([01](?:\.[0-9]*)?|\.[0-9]+)")
SUBTYPES = {"exr": "x-exr", "hdr": "vnd.radiance", "ultrahdr": "jpeg", "png16": "png"}


def _items(headers: Headers, name: str) -> list[str]:
    return [item for line in headers.getlist(name) for item in parse_http_list(line) if item]


def preferred_wait(headers: Headers, longest: int) -> int:
    """In seconds. Of several, the first counts."""
    waits = (int(match[1]) for item in _items(headers, "prefer") if (match := WAIT.match(item)))
    return min(next(waits, 0), longest)


def _accepted(headers: Headers) -> dict[str, float]:
    """The weight of each media range, in the order given."""
    return {
        item.partition(";")[0].strip(): float(match[1]) if (match := WEIGHT.search(item)) else 1
        for item in map(str.lower, _items(headers, "accept"))
    }


def wants_image(headers: Headers) -> bool:
    """Rather than the job. A client that accepts anything gets the job."""
    weights = _accepted(headers)
    image = max((q for name, q in weights.items() if name.startswith("image/")), default=0)
    return image > 0 and image >= weights.get("application/json", 0)


def preferred_format(headers: Headers, kind: Kind) -> str:
    """By weight, then named before matched by a wildcard, then in the header's order."""
    weights = _accepted(headers)
    if "text/html" in weights:  # a browser's or Java's stock header, which its user did not choose
        return kind.formats[0]
    types = {format: f"image/{SUBTYPES.get(format, format)}" for format in kind.formats}
    order = {name: place for place, name in enumerate(weights)}
    others = weights.get("image/*", weights.get("*/*", 0))

    def rank(format: str) -> tuple[float, int]:
        return weights.get(types[format], others), -order.get(types[format], len(order))

    if rank(best := max(types, key=rank))[0] > 0:
        return best
    if weights and all(name.startswith("image/") for name in weights):
        offered = ", ".join(dict.fromkeys(types.values()))
        raise ProblemError(406, f"Accept names no type that /{kind.name} makes: {offered}.")
    return kind.formats[0]
