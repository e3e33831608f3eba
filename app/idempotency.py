"""Whether a request is the one that its Idempotency-Key first came with."""

import hashlib
import json
from collections.abc import Sequence
from io import BufferedRandom
from typing import cast

from app.parameters import Handling
from jobs.records import ProblemError, Record
from pipeline.admission import OpenFile

# Later options count only where they differ from their defaults, so that stored keys still match.
_FIRST_OPTIONS = {
    *("format", "max_size", "quality", "metadata", "headroom", "stack"),
    *("model", "exposure", "detail", "saturation", "steps", "seed", "layer"),
}


def fingerprint(record: Record, handling: Handling, uploads: Sequence[OpenFile]) -> str:
    options = record.job.options
    asked = options.model_dump(include=_FIRST_OPTIONS)
    asked |= options.model_dump(exclude_defaults=True)
    asked |= handling.model_dump(exclude={"webhook"}, exclude_defaults=True)
    names = (name.partition(".")[2] for name in record.input_files)
    digests = dict(zip(names, map(_digest, uploads), strict=True))
    payload = json.dumps([asked, handling.webhook, digests], sort_keys=True)
    return hashlib.sha256(payload.encode()).hexdigest()


def require_same(earlier: Record, record: Record) -> Record:
    if earlier.fingerprint != record.fingerprint:
        raise ProblemError(
            422, "This Idempotency-Key has been used with another image or other options."
        )
    return earlier


def _digest(upload: OpenFile) -> str:
    upload.file.seek(0)
    return hashlib.file_digest(cast(BufferedRandom, upload.file), "sha256").hexdigest()
