"""What operators and load balancers ask."""

from typing import Literal

from fastapi import APIRouter, Depends, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from app import access
from app.metrics import ServiceCollector
from app.problems import documented
from app.service import Current
from jobs.presence import warm_workers
from jobs.records import ProblemError

NO_WORKER = "No worker is warm. One may be loading its models; if not, start `dodgeburn worker`."

router = APIRouter(tags=["status"], responses=documented({403: access.ERRORS[403]}))
keyed = APIRouter(
    tags=["status"], responses=documented(access.ERRORS), dependencies=[Depends(access.identify)]
)


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ready"] = "ready"
    workers: int = Field(examples=[2])


class HeldModel(BaseModel):
    name: str = Field(examples=["compact"])
    version: str
    workers: int = Field(description="How many warm workers hold it.", examples=[2])
    devices: list[str] = Field(examples=[["cpu", "cuda"]])


class Models(BaseModel):
    models: list[HeldModel]


@router.get("/health")
async def health() -> Health:
    """The API process is alive."""
    return Health()


@router.get("/ready", responses=documented({503: NO_WORKER}))
def ready(service: Current) -> Readiness:
    """Redis answers and a worker is warm."""
    if workers := warm_workers(service.ledger.redis):
        return Readiness(workers=len(workers))
    raise ProblemError(503, NO_WORKER, {"Retry-After": "2"})


@keyed.get("/models")
def models(service: Current) -> Models:
    """The models that warm workers hold."""
    holders: dict[tuple[str, str], list[str]] = {}
    for worker in warm_workers(service.ledger.redis):
        for model in worker.versions.items():
            holders.setdefault(model, []).append(worker.device)
    return Models(
        models=[
            HeldModel(name=name, version=version, workers=len(held), devices=sorted(set(held)))
            for (name, version), held in sorted(holders.items())
        ]
    )


@keyed.get("/metrics", response_class=PlainTextResponse)
def metrics(service: Current) -> Response:
    """Prometheus metrics."""
    text = generate_latest(ServiceCollector(service))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
