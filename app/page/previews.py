"""POST /preview. A child process decodes, so that no file can crash, hang or bloat the API."""

import asyncio
import json
import logging
import os
import sys
from collections.abc import AsyncIterator
from typing import BinaryIO

import anyio
from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from app import access
from app.page import render
from app.service import Current
from app.submission import parse_options
from app.uploads import Receiver, declared_size
from jobs.records import Problem, ProblemError
from pipeline.admission import admit
from pipeline.kinds.base import IMAGE
from pipeline.kinds.tonemap import TONEMAP
from runtime.logs import fields
from runtime.settings import Settings

log = logging.getLogger("dodgeburn.api")

PATIENCE_SECONDS = 60
MOST_AT_ONCE = 8

router = APIRouter(include_in_schema=False, dependencies=[Depends(access.identify)])
_one_at_a_time = asyncio.Lock()
_places = asyncio.Semaphore(MOST_AT_ONCE)


async def _take_a_place() -> AsyncIterator[None]:
    """Previews bypass the queue and its limits, and each one holds an upload on disk."""
    if _places.locked():
        detail = f"{MOST_AT_ONCE} previews are under way, which is the limit."
        raise ProblemError(429, detail, {"Retry-After": "2"})
    async with _places:
        yield


@router.post("/preview", dependencies=[Depends(_take_a_place)])
async def preview(request: Request, service: Current, layer: str | None = None) -> Response:
    settings = service.settings
    options, _ = parse_options(TONEMAP, [("layer", layer)] if layer else [])
    await run_in_threadpool(service.store.require_space, declared_size(request, settings))
    with Receiver(service.store, settings, {IMAGE.name: IMAGE}) as receiver:
        upload = (await receiver.receive(request)).image()
        await run_in_threadpool(admit, [upload], options, settings.max_pixels)
        async with _one_at_a_time:
            if await request.is_disconnected():
                raise ClientDisconnect
            return await _rendered(upload.file, layer or None, settings)


async def _rendered(image: BinaryIO, layer: str | None, settings: Settings) -> Response:
    # By path, since `-m` would import this package and the whole API with it.
    request = json.dumps({"max_pixels": settings.max_pixels, "layer": layer})
    command = [sys.executable, "-P", render.__file__, request]
    # The child reads from the descriptor, which a buffered seek need not move.
    os.lseek(image.fileno(), 0, os.SEEK_SET)
    try:
        with anyio.fail_after(PATIENCE_SECONDS):
            child = await anyio.run_process(command, stdin=image, check=False)
    except TimeoutError:
        raise ProblemError(422, f"Reading the file took over {PATIENCE_SECONDS} s.") from None
    if child.returncode == render.EXIT_REFUSED:
        problem = Problem.model_validate_json(child.stdout)
        raise ProblemError(problem.status, problem.detail)
    if child.returncode:
        cause = child.stderr[-2000:].decode(errors="replace")
        log.error("preview crashed", extra=fields(status=child.returncode, error=cause))
        raise ProblemError(422, "The file cannot be read: it is damaged, or too large for memory.")
    return Response(
        child.stdout, headers={"Cache-Control": "no-store"}, media_type="application/json"
    )
