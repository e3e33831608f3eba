"""Logs on stderr: one JSON object a line, or the same fields as text on a terminal."""

import json
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from runtime.settings import EXIT_MISCONFIGURED, Settings, SetupError


def fields(**values: object) -> dict[str, object]:
    """For a logging call's `extra`. Users' text goes here, where it is quoted, not in messages."""
    return {"fields": {name: value for name, value in values.items() if value is not None}}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry, default=str)


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        values = (f"{name}={value!r}" for name, value in getattr(record, "fields", {}).items())
        time = self.formatTime(record, "%H:%M:%S")
        return " ".join([time, f"{record.levelname:7}", record.message, *values])


def configure_logging(settings: Settings) -> None:
    text = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler = logging.StreamHandler()
    handler.setFormatter(TextFormatter() if text else JsonFormatter())
    # Libraries stay at warnings: httpx would log webhook URLs, which often hold a token.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("dodgeburn").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


@contextmanager
def exit_if_misconfigured() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        logging.getLogger("dodgeburn").error(str(error))
        sys.exit(EXIT_MISCONFIGURED)
