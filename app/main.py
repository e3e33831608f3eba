"""The API: its routes, its middleware and the chores that run beside them."""

from importlib.metadata import version

from fastapi import FastAPI

from app import middleware, page
from app.chores import doing_chores
from app.connections import affordable_connections
from app.metrics import request_counter
from app.problems import answer_errors_as_problems
from app.routes import docs, jobs, results, status, submissions
from app.service import Service
from app.waiting import JobWaiter
from jobs.ledger import Ledger
from jobs.stores import open_store
from jobs.upkeep import Upkeep
from runtime.settings import Settings

ROUTERS = (
    submissions.router,
    jobs.router,
    results.router,
    status.router,
    status.keyed,
    docs.router,
    page.router,
)


def create_app(settings: Settings) -> FastAPI:
    ledger, store = Ledger(settings), open_store(settings)
    store.promised_bytes = ledger.promised_bytes
    upkeep, waiter = Upkeep(ledger, store), JobWaiter(ledger, affordable_connections())
    service = Service(settings, ledger, store, upkeep, waiter, request_counter())
    app = FastAPI(
        title="Dodgeburn",
        summary="HDR images to pictures for ordinary screens, and ordinary photos to HDR.",
        version=version("dodgeburn"),
        lifespan=doing_chores,
        middleware=middleware.outermost_first(settings, service.requests),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    for router in ROUTERS:
        app.include_router(router)
    answer_errors_as_problems(app)
    return app
