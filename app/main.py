"""The API: its routes, its middleware and the chores that run beside them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from redis import RedisError
from starlette.concurrency import run_in_threadpool
from starlette.middleware.cors import CORSMiddleware

from app import page
from app.access import HostAndOriginGuard
from app.metrics import request_counter
from app.problems import answer_errors_as_problems
from app.request_log import RequestLog
from app.routes import jobs, status
from app.service import Service
from app.waiting import JobWaiter
from app.webhooks import WebhookSender
from jobs.ledger import Ledger
from jobs.stores import open_store
from jobs.upkeep import Upkeep
from runtime.logs import fields
from runtime.settings import Settings

log = logging.getLogger("dodgeburn.api")

EXPOSED_HEADERS = [
    "Accept-Ranges",
    "Content-Disposition",
    "Content-Location",
    "Content-Range",
    "ETag",
    "Location",
    "Retry-After",
    "X-Request-Id",
]


async def _repeat(chore: Callable[[], None], seconds: float) -> None:
    while True:
        try:
            await run_in_threadpool(chore)
        except (RedisError, OSError) as error:
            log.warning("chore put off", extra=fields(chore=chore.__name__, error=str(error)))
        except Exception:
            log.exception("chore raised an error", extra=fields(chore=chore.__name__))
        await asyncio.sleep(seconds)


@asynccontextmanager
async def _chores(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    upkeep = Upkeep(service.ledger, service.store)
    chores = [
        service.waiter.listen(),
        _repeat(upkeep.recover_jobs, upkeep.recovery_interval),
        _repeat(upkeep.sweep_files, upkeep.sweep_interval),
    ]
    if service.settings.webhook_hosts:
        chores.append(WebhookSender(service.ledger).run())
    tasks = [asyncio.create_task(chore) for chore in chores]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks, timeout=2)


def create_app(settings: Settings) -> FastAPI:
    ledger = Ledger(settings)
    service = Service(settings, ledger, open_store(settings), JobWaiter(ledger), request_counter())
    app = FastAPI(
        title="Dodgeburn",
        summary="HDR images to pictures for ordinary screens, and ordinary photos to HDR.",
        version=version("dodgeburn"),
        lifespan=_chores,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    for router in (jobs.router, status.router, status.keyed, page.router):
        app.include_router(router)
    answer_errors_as_problems(app)
    # The last added is the outermost.
    app.add_middleware(HostAndOriginGuard, settings=settings)
    app.add_middleware(RequestLog, requests=service.requests)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=EXPOSED_HEADERS,
        )
    return app
