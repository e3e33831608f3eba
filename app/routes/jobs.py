"""Listing, following and deleting jobs."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from app import access, openapi
from app.access import Owner
from app.preferences import preferred_wait
from app.problems import documented
from app.service import Current, Service
from jobs.holdings import PLACE
from jobs.records import Job, ProblemError, Record, Status, UnreadableRecordError
from runtime.settings import variable

NO_LIST = (
    f"Jobs are listed only where {variable('api_keys')} is set: "
    "without keys, a job's id is all that keeps it private."
)
TOO_MANY_WAITS = "Too many of your requests are waiting. Try again, or leave `Prefer: wait` out."
POLL = openapi.POLL | {"responses": openapi.POLL["responses"] | documented({429: TOO_MANY_WAITS})}

router = APIRouter(tags=["jobs"], responses=documented(access.ERRORS))

JobId = Annotated[str, Path(description="The job's id.")]


class JobList(BaseModel):
    jobs: list[Job]
    next: str | None = Field(description="The `after` of the next page; null on the last.")


def _no_such_job() -> ProblemError:
    return ProblemError(404, openapi.NO_SUCH_JOB[404])


def _own_record(request: Request, service: Current, owner: Owner, id: JobId) -> Record:
    try:
        record = service.ledger.get(id)
    except UnreadableRecordError as error:
        if error.owner == owner:
            raise
        record = None
    if record is None or record.owner != owner:
        raise _no_such_job()
    request.state.job_id = id
    return record


OwnRecord = Annotated[Record, Depends(_own_record)]


def job_response(service: Service, job: Job, status: int = 200, **headers: str) -> Response:
    headers["Cache-Control"] = "no-store"
    body = job.under(service.settings.root_path).model_dump_json()
    return Response(body, status, headers, "application/json")


@router.get(
    "/jobs",
    responses=documented({403: NO_LIST, 422: "limit='0': Input should be 1 or more."}),
    response_description="A page of jobs.",
)
def list_jobs(
    response: Response,
    service: Current,
    owner: Owner,
    status: Annotated[Status | SkipJsonSchema[None], Query(description="Only these.")] = None,
    limit: Annotated[int, Query(ge=1, le=200, description="The most jobs on the page.")] = 50,
    after: Annotated[
        Annotated[str, Field(pattern=PLACE)] | SkipJsonSchema[None],
        Query(description="The `next` of the page before."),
    ] = None,
) -> JobList:
    """The caller's own jobs, newest first."""
    if not owner:
        raise ProblemError(403, NO_LIST)
    records, next_page = service.ledger.page(owner, status, limit, after)
    response.headers["Cache-Control"] = "no-store"
    return JobList(jobs=[x.job.under(service.settings.root_path) for x in records], next=next_page)


@router.get("/jobs/{id}", **POLL)
async def get_job(request: Request, service: Current, record: OwnRecord) -> Response:
    """The job as it stands, or with `Prefer: wait=N`, as soon as it has ended."""
    seconds = preferred_wait(request.headers, service.settings.max_wait)
    if seconds and not record.job.ended:
        if not service.waiter.has_room(record.owner):  # an answer at once would make it spin
            raise ProblemError(429, TOO_MANY_WAITS, {"Retry-After": "2"})
        if not (latest := await service.waiter.wait(record, seconds, request.receive)):
            raise _no_such_job()
        record = latest
    return job_response(service, record.job)


@router.delete("/jobs/{id}", **openapi.DELETE)
def delete_job(request: Request, service: Current, owner: Owner, id: JobId) -> Response:
    """Cancel the job or, if it has ended, delete it and its files."""
    ledger, store = service.ledger, service.store
    try:
        record = _own_record(request, service, owner, id)
    except UnreadableRecordError:
        store.delete(name for name, _ in store.listing() if name.startswith(id))
        ledger.discard(id)
        return Response(status_code=204)
    if record.job.ended:
        store.delete(record.files)
        ledger.forget(record)
        return Response(status_code=204)
    # A job that ended this instant is shown, not deleted: its client has not seen the result.
    if not (ended := ledger.cancel(id) or ledger.get(id)):
        raise _no_such_job()
    with suppress(OSError):  # the sweep takes what cannot be deleted now
        store.delete(ended.spent_files)
    return job_response(service, ended.job)
