"""A job's files as responses, with ranges, validators and an expiry, from either store."""

import re
from collections.abc import AsyncIterator
from contextlib import closing
from email.utils import format_datetime
from typing import BinaryIO
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from app.service import Service
from jobs.records import ProblemError, Record
from jobs.store import Store
from pipeline.kinds import KINDS
from pipeline.kinds.base import file_ending
from pipeline.result import Image

CHUNK = 1 << 20
ONE_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


def _disposition(record: Record, name: str, image: Image) -> str:
    job = record.job
    # Only the last component of a name, and nothing that could end the header or hide an ending.
    stem = re.split(r"[/\\]", job.filename or "")[-1].rsplit(".", 1)[0]
    stem = "".join(filter(str.isprintable, stem)).strip(". ")[:100] or job.id
    if name == "result":
        label, format = KINDS[job.kind].result_label, str(job.options.format)
    else:
        label, format = name, image.media_type.removeprefix("image/")
    label = "ultrahdr" if format == "ultrahdr" else label
    filename = f"{stem}-{label}.{file_ending(format)}"
    plain = re.sub(r"[^\w. -]", "_", filename, flags=re.ASCII)
    return f"inline; filename=\"{plain}\"; filename*=UTF-8''{quote(filename, safe='')}"


def _wanted_range(request: Request, size: int, etag: str) -> range | None:
    """The one range asked for. RFC 9110 lets a server answer any other Range with the whole."""
    match = ONE_RANGE.fullmatch(request.headers.get("range", ""))
    if not match or not any(match.groups()) or request.headers.get("if-range", etag) != etag:
        return None
    first, last = match.groups()
    if not first:
        wanted = range(max(size - int(last), 0), size)
    elif last and int(last) < int(first):
        return None
    else:
        wanted = range(int(first), min(int(last or size) + 1, size))
    if not wanted:
        detail = f"The range lies outside the file, which has {size} bytes."
        raise ProblemError(416, detail, {"Content-Range": f"bytes */{size}"})
    return wanted


def _begin(store: Store, name: str, span: range) -> tuple[BinaryIO, bytes]:
    try:
        file = store.open(name, span.start)
    except FileNotFoundError:
        raise ProblemError(404, "The job's file is no longer in the store.") from None
    return file, file.read(min(len(span), CHUNK))


async def _stream(file: BinaryIO, chunk: bytes, length: int) -> AsyncIterator[bytes]:
    with closing(file):
        while chunk:
            yield chunk
            length -= len(chunk)
            chunk = await run_in_threadpool(file.read, min(length, CHUNK)) if length else b""


async def download(
    request: Request, service: Service, record: Record, name: str, image: Image
) -> Response:
    assert record.job.expires_at
    store, root = service.store, service.settings.root_path
    stored = record.output_file(name)
    etag = f'"{stored}"'  # a stored file is never rewritten
    headers = {
        "ETag": etag,
        "Expires": format_datetime(record.job.expires_at, usegmt=True),
        "Cache-Control": "private",
        "Vary": "Authorization",
        "Accept-Ranges": "bytes",
        "Content-Location": root + image.url,
        "Content-Disposition": _disposition(record, name, image),
    }
    part = None
    if request.method == "POST":
        headers["Location"] = root + record.job.url
    else:
        known = request.headers.get("if-none-match", "")
        if etag in known or known == "*":
            return Response(status_code=304, headers=headers)
        part = _wanted_range(request, image.size, etag)
    if part:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{image.size}"
    span, status = part or range(image.size), 206 if part else 200
    headers["Content-Length"] = str(len(span))
    if request.method == "HEAD":
        return Response(None, status, headers, image.media_type)
    file, chunk = await run_in_threadpool(_begin, store, stored, span)
    if len(chunk) == len(span):
        file.close()
        return Response(chunk, status, headers, image.media_type)
    return StreamingResponse(_stream(file, chunk, len(span)), status, headers, image.media_type)
