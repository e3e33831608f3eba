"""POST /preview: an upload, a kept upload or a job's result, in a form that a browser can show."""

from contextlib import closing, suppress
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Query, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from app.access import Owner
from app.openapi import NO_SUCH_JOB
from app.page.decoder import Decoder
from app.page.render import LONGEST_SIDE
from app.page.turns import Turns
from app.parameters import parse_options
from app.service import Current, Service
from app.submission import kept_record
from app.uploads import Receiver, declared_size
from jobs.records import ProblemError
from pipeline.admission import admit
from pipeline.kinds.base import IMAGE
from pipeline.kinds.tonemap import TONEMAP

router = APIRouter(include_in_schema=False)
_decoder = Decoder()
_turns = Turns()


async def warm_up() -> None:
    """The child starts while the user is choosing a file."""
    if _decoder.child is None:
        await run_in_threadpool(_decoder.start)


@router.post("/preview")
async def preview(
    request: Request,
    service: Current,
    owner: Owner,
    result: str | None = None,
    frame: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    """It takes /tonemap's options, of which `max_size` and those for reading the file count."""
    settings = service.settings
    pairs = [x for x in request.query_params.multi_items() if x[0] not in ("result", "frame")]
    options, handling = parse_options(TONEMAP, pairs)
    with _turns.place(owner), Receiver(service.store, settings, {IMAGE.name: IMAGE}) as receiver:
        if result or handling.source:
            file = await run_in_threadpool(_stored, service, owner, result, handling.source, frame)
            receiver.enter_context(closing(file))
        else:
            await run_in_threadpool(service.store.require_space, declared_size(request, settings))
            upload = (await receiver.receive(request)).image()
            await run_in_threadpool(admit, [upload], options, settings.max_pixels)
            file = upload.file
        async with _turns.turn(owner):
            if await request.is_disconnected():
                raise ClientDisconnect
            answer = await run_in_threadpool(
                _decoder.preview,
                file,
                decoding=options.decoding,
                max_pixels=settings.max_pixels,
                max_size=min(options.max_size or LONGEST_SIDE, LONGEST_SIDE),
                metered=not result,  # a result's white is its photo's
            )
    return Response(answer, headers={"Cache-Control": "no-store"}, media_type="application/json")


def _stored(
    service: Service, owner: str, result: str | None, source: str | None, frame: int
) -> BinaryIO:
    names = []
    if source:
        kept = kept_record(service, owner, source)
        files = zip(kept.input_files, kept.inputs, strict=True)
        names = [name for name, upload in files if upload.field == IMAGE.name]
    elif result and (record := service.ledger.find(result)) and record.owner == owner:
        names = [record.output_file("result")]
    with suppress(IndexError, FileNotFoundError):
        return service.store.open(names[frame])
    raise ProblemError(404, NO_SUCH_JOB[404])
