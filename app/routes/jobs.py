"""Submitting, following, fetching and deleting jobs."""

import re
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Request, Response
from starlette.concurrency import run_in_threadpool

from app import access, openapi
from app.access import Owner
from app.downloads import download
from app.problems import documented, problem_response
from app.service import Current, Service
from app.submission import Submission
from jobs.records import Job, ProblemError, Record
from pipeline.kinds import KINDS, Kind
from pipeline.result import Result

router = APIRouter(tags=["jobs"], responses=documented(access.ERRORS))

ACCEPTS_IMAGE = re.compile(r"(?:^|,)\s*image/(?![^,]*;\s*q=0(?:\.0*)?\s*(?:,|$))", re.IGNORECASE)


def _no_such_job() -> ProblemError:
    return ProblemError(404, openapi.NO_SUCH_JOB[404])


async def _own_record(
    request: Request,
    service: Current,
    owner: Owner,
    id: Annotated[str, Path(description="The job's id.")],
) -> Record:
    record = await run_in_threadpool(service.ledger.get, id)
    if record is None or record.owner != owner:
        raise _no_such_job()
    request.state.job_id = id
    return record


OwnRecord = Annotated[Record, Depends(_own_record)]


def _job_response(job: Job, status: int = 200, **headers: str) -> Response:
    headers["Cache-Control"] = "no-store"
    return Response(job.model_dump_json(), status, headers, "application/json")


def _result_of(job: Job) -> Result:
    if job.result is None:
        cause = f" {job.error.detail}" if job.error else ""
        raise ProblemError(409, f"The job has no result: its status is {job.status}.{cause}")
    return job.result


async def _submit(request: Request, service: Service, owner: str, kind: Kind) -> Response:
    accepted = await Submission(service, request, kind, owner).accept()
    request.state.job_id = accepted.job.id
    seconds = service.waiter.preferred_wait(request.headers.get("prefer"))
    record = await service.waiter.wait(accepted, seconds) or accepted
    job = record.job
    if not (seconds and job.ended):
        return _job_response(job, 202, Location=job.url)
    if not ACCEPTS_IMAGE.search(request.headers.get("accept", "")):
        return _job_response(job, Location=job.url)
    # A client that saves the body as a picture must not be given an error under 200.
    if job.error:
        return problem_response(job.error, {"Location": job.url})
    return await download(request, service.store, record, "result", _result_of(job))


def _add_submission_route(kind: Kind) -> None:
    async def submit(request: Request, service: Current, owner: Owner) -> Response:
        return await _submit(request, service, owner, kind)

    name = kind.name.replace("-", "_")
    described = openapi.submission(kind)
    router.post(f"/{kind.name}", name=name, description=kind.summary, **described)(submit)


for _kind in KINDS.values():
    _add_submission_route(_kind)


@router.get("/jobs/{id}", **openapi.POLL)
async def get_job(request: Request, service: Current, record: OwnRecord) -> Response:
    """The job as it stands, or with `Prefer: wait=N`, as soon as it has ended."""
    seconds = service.waiter.preferred_wait(request.headers.get("prefer"))
    if seconds and not record.job.ended:
        if not (latest := await service.waiter.wait(record, seconds)):
            raise _no_such_job()
        record = latest
    return _job_response(record.job)


@router.delete("/jobs/{id}", **openapi.DELETE)
def delete_job(service: Current, record: OwnRecord) -> Response:
    """Cancel the job or, if it has ended, delete it and its files."""
    if record.job.ended:
        service.store.delete([*record.input_files, *record.output_files])
        service.ledger.forget(record)
        return Response(status_code=204)
    # A job that ended this instant is shown, not deleted: its client has not seen the result.
    if not (ended := service.ledger.cancel(record.job.id) or service.ledger.get(record.job.id)):
        raise _no_such_job()
    with suppress(OSError):  # the sweep takes what cannot be deleted now
        service.store.delete(ended.input_files)
    return _job_response(ended.job)


@router.head("/jobs/{id}/result", include_in_schema=False)
@router.get("/jobs/{id}/result", **openapi.DOWNLOAD)
async def get_result(request: Request, service: Current, record: OwnRecord) -> Response:
    """The file that the job made."""
    return await download(request, service.store, record, "result", _result_of(record.job))


@router.get("/jobs/{id}/stack/{name}", **openapi.DOWNLOAD)
async def get_exposure(
    request: Request,
    service: Current,
    record: OwnRecord,
    name: Annotated[str, Path(examples=["darker", "brighter"])],
) -> Response:
    """A predicted exposure of an inverse job that was given `stack=true`."""
    for exposure in _result_of(record.job).stack:
        if exposure.name == name:
            return await download(request, service.store, record, name, exposure)
    raise ProblemError(404, f"The job's stack has no exposure {name!r}. Was stack=true given?")
