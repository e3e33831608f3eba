"""What the routes of one API process share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from prometheus_client import Counter

from app.waiting import JobWaiter
from jobs.ledger import Ledger
from jobs.store import Store
from jobs.upkeep import Upkeep
from runtime.settings import Settings


@dataclass(frozen=True)
class Service:
    """The ledger and the store block, so routes call them through `run_in_threadpool`."""

    settings: Settings
    ledger: Ledger
    store: Store
    upkeep: Upkeep
    waiter: JobWaiter
    requests: Counter


async def _current(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Current = Annotated[Service, Depends(_current)]
