"""Streams a request's body, raw or multipart, into drafts in the store."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.concurrency import run_in_threadpool

from jobs.records import ProblemError
from jobs.store import Store
from pipeline.admission import OpenFile
from pipeline.kinds.base import IMAGE, FileField
from runtime.settings import MEGA, Settings, variable

SLOW_WRITE_SECONDS = 0.02
SPACE_CHECK = 16 << 20  # bytes written between looks at the free space
LEAST_PROGRESS = 16 << 10  # bytes that must arrive in each upload_timeout, so a trickle stalls too
MAX_FIELDS = 32
MAX_TEXT = 4096  # bytes of an option's value or of a part's headers
FORM_ALLOWANCE = 64 << 10  # what a form may add to its files

Write = Callable[[bytes | memoryview], None]


@dataclass
class Form:
    files: list[OpenFile] = field(default_factory=list)
    texts: dict[str, bytearray] = field(default_factory=dict)

    def image(self) -> OpenFile:
        for upload in self.files:
            if upload.field == IMAGE.name:
                return upload
        raise ProblemError(422, f"The form has no field {IMAGE.name!r} with the image.")

    def values(self) -> list[tuple[str, str]]:
        return [(name, _text(value)) for name, value in self.texts.items()]


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


def _too_large(size: int, settings: Settings) -> ProblemError:
    return ProblemError(
        413,
        f"The upload is {size / MEGA:g} MB or more; the limit is {settings.max_upload_mb:g} MB "
        f"({variable('max_upload_mb')}).",
    )


def declared_size(request: Request, settings: Settings) -> int:
    size = int(request.headers.get("content-length", 0))
    if size > settings.max_upload_bytes + FORM_ALLOWANCE:
        raise _too_large(size, settings)
    return size


class Receiver(ExitStack):
    """Holds the drafts of one request; those not kept are gone when it closes."""

    def __init__(
        self, store: Store, settings: Settings, file_fields: Mapping[str, FileField]
    ) -> None:
        super().__init__()
        self._store = store
        self._settings = settings
        self._file_fields = file_fields
        self._stored = 0
        self.form = Form()

    async def receive(self, request: Request) -> Form:
        media_type, parameters = parse_options_header(request.headers.get("content-type"))
        if media_type.lower() != b"multipart/form-data":
            _, disposition = parse_options_header(request.headers.get("content-disposition"))
            write = self.begin_part(IMAGE.name, disposition.get(b"filename"))
            await self._pour(request, write)
            return self.form
        if not (boundary := parameters.get(b"boundary")):
            raise ProblemError(400, "The multipart Content-Type names no boundary.")
        try:
            parts = _Parts(boundary, self)
            await self._pour(request, parts.parser.write)
        except FormParserError as error:
            raise ProblemError(400, f"The multipart body is malformed: {error}") from error
        if not parts.complete:
            raise ProblemError(400, "The multipart body ends before its closing boundary.")
        # A browser sends a file input that was left alone as a part with no name and no bytes.
        self.form.files = [x for x in self.form.files if x.filename or x.file.tell()]
        return self.form

    def begin_part(self, name: str, filename: bytes | None) -> Write:
        if name in self.form.texts:
            raise ProblemError(422, f"The field {name!r} is given twice.")
        if name in self._file_fields:
            given = _text(filename)[:255] if filename else None
            most = self._file_fields[name].most
            if sum(upload.field == name for upload in self.form.files) == most:
                times = "twice" if most == 1 else f"over {most} times: {given!r} is one too many"
                raise ProblemError(422, f"The field {name!r} is given {times}.")
            draft = self.enter_context(self._store.draft())
            self.form.files.append(OpenFile(draft, name, given))
            return partial(self._write_file, draft)
        if filename is not None:
            known = " and ".join(map(repr, self._file_fields))
            raise ProblemError(422, f"A file came in the field {name!r}; files go in {known}.")
        if len(self.form.texts) >= MAX_FIELDS:
            raise ProblemError(422, f"The form has more than {MAX_FIELDS} fields.")
        return partial(_write_text, self.form.texts.setdefault(name, bytearray()))

    async def _pour(self, request: Request, write: Callable[[bytes], object]) -> None:
        """A write to the page cache costs less than a trip to a thread, until the disk lags."""
        lagging, unchecked = False, 0
        async for chunk in _chunks(request, self._settings):
            if lagging:
                await run_in_threadpool(write, chunk)
            else:
                began = time.monotonic()
                write(chunk)
                lagging = time.monotonic() - began > SLOW_WRITE_SECONDS
            if (unchecked := unchecked + len(chunk)) > SPACE_CHECK:
                await run_in_threadpool(self._store.require_space, 0)
                unchecked = 0

    def _write_file(self, draft: BinaryIO, data: bytes | memoryview) -> None:
        self._stored += len(data)
        if self._stored > self._settings.max_upload_bytes:
            raise _too_large(self._stored, self._settings)
        draft.write(data)


def _write_text(text: bytearray, data: bytes | memoryview) -> None:
    if len(text) + len(data) > MAX_TEXT:
        raise ProblemError(422, f"A form field or its header is longer than {MAX_TEXT} bytes.")
    text += data


class _Parts:
    """Turns the multipart parser's events into calls of `Receiver.begin_part`."""

    def __init__(self, boundary: bytes, receiver: Receiver) -> None:
        self._receiver = receiver
        self._header, self._value, self._disposition = bytearray(), bytearray(), b""
        self._write: Write
        self.complete = False
        self.parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, a, b: _write_text(self._header, data[a:b]),
                "on_header_value": lambda data, a, b: _write_text(self._value, data[a:b]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_data,
                "on_part_data": lambda data, a, b: self._write(memoryview(data)[a:b]),
                "on_end": self._end,
            },
        )

    def _end_header(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = bytes(self._value)
        self._header.clear()
        self._value.clear()

    def _begin_data(self) -> None:
        _, parameters = parse_options_header(self._disposition)
        self._disposition = b""
        if b"name" not in parameters:
            raise ProblemError(400, "A part of the multipart body has no name.")
        name = _text(parameters[b"name"])
        self._write = self._receiver.begin_part(name, parameters.get(b"filename"))

    def _end(self) -> None:
        self.complete = True


async def _chunks(request: Request, settings: Settings) -> AsyncIterator[bytes]:
    """The body, within the limits on its size and pace."""
    chunks, clock = request.stream(), asyncio.get_running_loop().time
    received = progressed = 0
    patience = settings.upload_timeout
    while True:
        began = clock()
        try:
            async with asyncio.timeout(patience):
                chunk = await anext(chunks, None)
        except TimeoutError:
            detail = f"The upload stalled for {settings.upload_timeout:g} s"
            raise ProblemError(
                408, f"{detail} ({variable('upload_timeout')}).", {"Connection": "close"}
            ) from None
        if chunk is None:
            return
        patience -= clock() - began
        received += len(chunk)
        if received > settings.max_upload_bytes + FORM_ALLOWANCE:
            raise _too_large(received, settings)
        if received - progressed >= LEAST_PROGRESS:
            progressed, patience = received, settings.upload_timeout
        yield chunk
