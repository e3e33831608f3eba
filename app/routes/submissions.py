"""POST /tonemap and POST /inverse-tonemap."""

from fastapi import APIRouter, Request, Response

from app import access, openapi
from app.access import Owner
from app.downloads import download
from app.preferences import preferred_wait, wants_image
from app.problems import documented, problem_response
from app.routes.jobs import job_response
from app.routes.results import result_of
from app.service import Current, Service
from app.submission import Submission
from pipeline.kinds import KINDS, Kind

router = APIRouter(tags=["jobs"], responses=documented(access.ERRORS))


async def _submit(request: Request, service: Service, owner: str, kind: Kind) -> Response:
    accepted = await Submission(service, request, kind, owner).accept()
    request.state.job_id = accepted.job.id
    seconds = preferred_wait(request.headers, service.settings.max_wait)
    if not service.waiter.has_room(owner):
        seconds = 0  # the job is accepted, so its client must learn of it
    record = await service.waiter.wait(accepted, seconds, request.receive) or accepted
    job = record.job
    location = service.settings.root_path + job.url
    if not (seconds and job.ended):
        return job_response(service, job, 202, Location=location)
    if not wants_image(request.headers):
        return job_response(service, job, Location=location)
    # A client that saves the body as a picture must not be given an error under 200.
    if job.error:
        return problem_response(job.error, {"Location": location})
    return await download(request, service, record, "result", result_of(job))


def _add_route(kind: Kind) -> None:
    async def submit(request: Request, service: Current, owner: Owner) -> Response:
        return await _submit(request, service, owner, kind)

    name = kind.name.replace("-", "_")
    described = openapi.submission(kind)
    router.post(f"/{kind.name}", name=name, description=kind.summary, **described)(submit)


for _kind in KINDS.values():
    _add_route(_kind)
