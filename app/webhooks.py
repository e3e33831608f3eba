"""Completion webhooks, signed as https://www.standardwebhooks.com lays down.

Deliveries wait in Redis and are sent by the API processes, so a slow receiver holds up no worker
and a restart loses none.
"""

import asyncio
import base64
import hmac
import json
import logging
import time
from contextlib import suppress
from typing import cast

import httpx
from redis import RedisError
from redis.client import Pipeline
from starlette.concurrency import run_in_threadpool

from jobs.ledger import WEBHOOKS, Ledger
from jobs.records import Job, ProblemError
from runtime.logs import fields
from runtime.settings import Settings, variable

log = logging.getLogger("dodgeburn.webhooks")

RETRY_SECONDS = (1, 5, 30, 120, 600, 1800, 7200)
TIMEOUT_SECONDS = 15
AT_ONCE = 32


def is_allowed(address: str, settings: Settings) -> bool:
    # Parsed by the library that sends, so that the two cannot read one URL differently.
    try:
        url = httpx.URL(address)
        host = url.raw_host.decode()
    except httpx.InvalidURL, ValueError:
        return False
    port = url.port or {"http": 80, "https": 443}.get(url.scheme)
    names = {host, f"[{host}]:{port}" if ":" in host else f"{host}:{port}"}
    listed = {entry.lower() for entry in settings.webhook_hosts}
    return url.scheme in ("http", "https") and (port or 0) < 65536 and bool(names & listed)


def require_allowed(address: str, settings: Settings) -> None:
    if not is_allowed(address, settings):
        raise ProblemError(
            422, f"The webhook must be an http(s) URL on a host in {variable('webhook_hosts')}."
        )


def signed_message(job: Job, key: bytes) -> tuple[bytes, dict[str, str]]:
    data = job.model_dump(mode="json")
    event = {"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data}
    body = json.dumps(event).encode()
    message_id, timestamp = f"msg_{job.id}", str(int(time.time()))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return body, {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


class WebhookSender:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._settings = ledger.settings
        self._in_flight = 0

    async def run(self) -> None:
        client = httpx.AsyncClient(follow_redirects=False, timeout=TIMEOUT_SECONDS)
        async with client, asyncio.TaskGroup() as deliveries:
            while True:
                due = []
                with suppress(RedisError):
                    due = await run_in_threadpool(self._ledger.transact, self._claim, WEBHOOKS)
                for entry in due:
                    self._in_flight += 1
                    deliveries.create_task(self._deliver(client, entry))
                await asyncio.sleep(0.01 if due else 0.25)

    def _claim(self, transaction: Pipeline) -> list[str]:
        """Put off what is due, so that another process sends it only if this one dies."""
        now, room = time.time(), AT_ONCE - self._in_flight
        due = cast(list[bytes], transaction.zrangebyscore(WEBHOOKS, 0, now, start=0, num=room))
        transaction.multi()
        for entry in due:
            transaction.zadd(WEBHOOKS, {entry: now + 2 * TIMEOUT_SECONDS})
        return [entry.decode() for entry in due]

    def _settle(self, entry: str, retry: bool) -> None:
        job_id, failures = entry.split(":")
        commands = self._ledger.redis.pipeline()
        commands.zrem(WEBHOOKS, entry)
        if retry and int(failures) < len(RETRY_SECONDS):
            due = time.time() + RETRY_SECONDS[int(failures)]
            commands.zadd(WEBHOOKS, {f"{job_id}:{int(failures) + 1}": due})
        commands.execute()

    async def _deliver(self, client: httpx.AsyncClient, entry: str) -> None:
        try:
            record = await run_in_threadpool(self._ledger.find, entry.split(":")[0])
            retry = False
            if record and record.webhook and is_allowed(record.webhook, self._settings):
                retry = await self._send(client, record.webhook, record.job)
            await run_in_threadpool(self._settle, entry, retry)
        except RedisError as error:
            log.warning("webhook put off", extra=fields(delivery=entry, error=type(error).__name__))
        finally:
            self._in_flight -= 1

    async def _send(self, client: httpx.AsyncClient, url: str, job: Job) -> bool:
        """Whether to try again. The answer's body is never read."""
        body, headers = signed_message(
            job.under(self._settings.root_path), self._settings.webhook_key
        )
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                client.stream("POST", url, content=body, headers=headers) as answer,
            ):
                log.info("webhook sent", extra=fields(job_id=job.id, status=answer.status_code))
                return not answer.is_success and answer.status_code != httpx.codes.GONE
        except (httpx.HTTPError, TimeoutError) as error:
            log.warning("webhook failed", extra=fields(job_id=job.id, error=type(error).__name__))
            return True
