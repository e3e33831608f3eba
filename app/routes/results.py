"""The files that a job made."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response

from app import access, openapi
from app.downloads import download
from app.problems import documented
from app.routes.jobs import OwnRecord
from app.service import Current
from jobs.records import Job, ProblemError
from pipeline.result import Result

router = APIRouter(tags=["jobs"], responses=documented(access.ERRORS))


def result_of(job: Job) -> Result:
    if job.result is None:
        cause = f" {job.error.detail}" if job.error else ""
        raise ProblemError(409, f"The job has no result: its status is {job.status}.{cause}")
    return job.result


@router.head("/jobs/{id}/result", include_in_schema=False)
@router.get("/jobs/{id}/result", **openapi.DOWNLOAD)
async def get_result(request: Request, service: Current, record: OwnRecord) -> Response:
    """The file that the job made."""
    return await download(request, service, record, "result", result_of(record.job))


@router.get("/jobs/{id}/stack/{name}", **openapi.DOWNLOAD)
async def get_exposure(
    request: Request,
    service: Current,
    record: OwnRecord,
    name: Annotated[str, Path(examples=["darker", "brighter"])],
) -> Response:
    """A predicted exposure of an inverse job that was given `stack=true`."""
    for exposure in result_of(record.job).stack:
        if exposure.name == name:
            return await download(request, service, record, name, exposure)
    raise ProblemError(404, f"The job's stack has no exposure {name!r}. Was stack=true given?")
