"""The files that a job is given."""

from typing import NamedTuple

from pipeline.kinds.base import IMAGE


class InputFile(NamedTuple):
    data: bytes
    field: str = IMAGE.name
    filename: str | None = None
    identity: str | None = None
    """Set for a file that may come again, and then the same each time."""
