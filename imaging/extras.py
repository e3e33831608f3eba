"""Codecs that are installed only on request."""

import importlib
from typing import Any

from imaging.errors import MissingExtraError


def require(module: str, kind: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(kind, extra) from error
