"""What an API process does beside answering requests."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from fastapi import FastAPI
from redis import RedisError
from starlette.concurrency import run_in_threadpool

from app.service import Service
from app.webhooks import WebhookSender
from runtime.logs import fields
from runtime.settings import SetupError

log = logging.getLogger("dodgeburn.api")

RETRY_SECONDS = 5


async def _repeat(app: FastAPI, chore: Callable[[], None], seconds: float) -> None:
    while True:
        pause = seconds
        try:
            await run_in_threadpool(chore)
        except (RedisError, OSError) as error:
            log.warning("chore put off", extra=fields(chore=chore.__name__, error=str(error)))
            pause = min(seconds, RETRY_SECONDS)
        except SetupError as error:  # it could not be seen at the start, while Redis was down
            app.state.refusal = error
            signal.raise_signal(signal.SIGTERM)
            return
        except Exception:
            log.exception("chore raised an error", extra=fields(chore=chore.__name__))
        await asyncio.sleep(pause)


@asynccontextmanager
async def doing_chores(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    upkeep = service.upkeep
    chores = [
        service.waiter.listen(),
        _repeat(app, upkeep.recover_jobs, upkeep.recovery_interval),
        _repeat(app, upkeep.sweep, upkeep.sweep_interval),
    ]
    if service.settings.webhook_hosts:
        chores.append(WebhookSender(service.ledger).run())
    tasks = [asyncio.create_task(chore) for chore in chores]
    yield
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks, timeout=2)
