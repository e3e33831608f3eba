"""A look: what was decided about a picture as a whole, as text that a client can hand back."""

import base64
import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

_KINDS = {"t": "tonemap", "i": "inverse-tonemap"}
_LARGEST = 1e4
_CHECKSUM = struct.Struct("<I")


@dataclass(frozen=True)
class LookFormat:
    """A look is `length` numbers, such that any weighted mean of looks is a look between them.

    `version` changes whenever their meaning does.
    """

    kind: str
    version: int
    length: int
    starts_with_level: bool = False
    """Whether the first number is the scene's brightness in stops, and no other depends on it."""

    def encode(self, values: Sequence[float]) -> str:
        packed = struct.pack(f"<{self.length}f", *values)
        checksum = _CHECKSUM.pack(zlib.crc32(self._prefix.encode() + packed))
        return self._prefix + base64.urlsafe_b64encode(packed + checksum).decode().rstrip("=")

    def decode(self, look: str) -> tuple[float, ...]:
        """Raises ValueError, in words for whoever sent it."""
        tag, _, body = look.partition("-")
        if tag[1:].isdecimal() and tag[0] in _KINDS:
            if (kind := _KINDS[tag[0]]) != self.kind:
                raise ValueError(f"This look is from a {kind} job, and this job is {self.kind}")
            if f"{tag}-" != self._prefix:
                raise ValueError("This look is from another version. Take a new one from a result")
        try:
            values = struct.unpack_from(f"<{self.length}f", base64.urlsafe_b64decode(body + "=="))
        except (ValueError, struct.error):
            values = (math.nan,)
        if not all(abs(x) < _LARGEST for x in values) or self.encode(values) != look:
            raise ValueError("This look is damaged. Give a result's look whole and unchanged")
        return values

    @property
    def _prefix(self) -> str:
        return f"{self.kind[0]}{self.version}-"
