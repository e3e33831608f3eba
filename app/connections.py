"""HTTP connections that a silent client cannot hold, and no more than there are descriptors for."""

import asyncio
import resource
import time
from typing import ClassVar, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.problems import MEDIA_TYPE
from app.uploads import LEAST_PROGRESS
from jobs.records import Problem

MOST_CONNECTIONS = 4096
DESCRIPTORS_EACH = 2  # its socket, and an upload or a result
OTHER_DESCRIPTORS = 192  # Redis, the store, webhooks and previews
LONGEST_HEAD = 64 << 10


def affordable_connections() -> int:
    """Raises the limit on descriptors as far as it must and may."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_CONNECTIONS * DESCRIPTORS_EACH + OTHER_DESCRIPTORS
    granted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, granted), hard))
    return max(granted - OTHER_DESCRIPTORS, granted // 4) // DESCRIPTORS_EACH


class Connection(HttpToolsProtocol):
    """uvicorn itself times only the pause between an answer and the next request's first byte."""

    idle_timeout: ClassVar[float]
    most: ClassVar[int]

    @classmethod
    def limited(cls, idle_timeout: float) -> type[Connection]:
        cls.idle_timeout, cls.most = idle_timeout, affordable_connections()
        return cls

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._moved_at = time.monotonic()
        self._unsent = self._body_bytes = 0
        self._head_bytes: int | None = None
        self._watch()
        if len(self.connections) > self.most:
            self._make_room()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._head_bytes is not None:
            if self._head_bytes > LONGEST_HEAD:
                self._refuse(431, f"The request's headers are over {LONGEST_HEAD} bytes.")
                return
            self._head_bytes += len(data)
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes, self._moved_at = None, time.monotonic()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        # Many clients read a refusal only once they have sent all, so that may go on at a pace.
        self._body_bytes += len(body)
        if self._answering or self._body_bytes >= LEAST_PROGRESS:
            self._body_bytes, self._moved_at = 0, time.monotonic()
        if self._answering:
            # uvicorn would copy each piece into a bytearray and out again; most come alone.
            if not self.cycle.body:
                self.cycle.body, body = cast(bytearray, body), b""
            elif type(self.cycle.body) is not bytearray:
                self.cycle.body = bytearray(self.cycle.body)
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._moved_at = time.monotonic()
        super().on_response_complete()

    def resume_writing(self) -> None:
        self._moved_at = time.monotonic()
        super().resume_writing()

    @property
    def _answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def _awaits_client(self) -> bool:
        """For a request, or for it to read. Uploads have a time-out of their own, with a 408."""
        return not self._answering or self.transport.get_write_buffer_size() > 0

    def _watch(self) -> None:
        self._timer = self.loop.call_later(self.idle_timeout / 6, self._watch)
        if (unsent := self.transport.get_write_buffer_size()) != self._unsent:
            self._unsent, self._moved_at = unsent, time.monotonic()
        elif self._awaits_client and time.monotonic() - self._moved_at > self.idle_timeout:
            self.transport.abort()

    def _make_room(self) -> None:
        """Drop whoever has kept the service waiting longest, so that a crowd locks nobody out."""
        others = cast(set[Connection], self.connections - {self})
        idle = (other for other in others if other._awaits_client or other.cycle.more_body)
        if idlest := min(idle, key=lambda other: other._moved_at, default=None):
            self.connections.discard(idlest)
            idlest.transport.abort()
        else:
            self._refuse(503, f"The service has {self.most} requests in hand, which is its limit.")

    def _refuse(self, status: int, detail: str) -> None:
        problem = Problem.of(status, detail)
        body = problem.model_dump_json()
        self.transport.write(
            f"HTTP/1.1 {status} {problem.title}\r\nContent-Type: {MEDIA_TYPE}\r\nRetry-After: 5\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()
        )
        self.transport.close()
