"""Gives each request an id, a line in the log and a count, and answers what nothing else caught."""

import logging
import re
import time

from prometheus_client import Counter
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.problems import problem_response
from jobs.records import Problem, new_id
from runtime.logs import fields

log = logging.getLogger("dodgeburn.api")

USABLE_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
QUIET_ROUTES = {"/health", "/ready", "/metrics"}


class RequestLog:
    def __init__(self, app: ASGIApp, requests: Counter) -> None:
        self._app = app
        self._requests = requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        given = Headers(scope=scope).get("x-request-id", "")
        state = scope.setdefault("state", {})
        request_id = state["id"] = given if USABLE_ID.fullmatch(given) else new_id()
        started, status = time.perf_counter(), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            log.exception("request raised an error", extra=fields(request_id=request_id))
            if not status:
                detail = f"The service met an error; its log has it under request {request_id}."
                await problem_response(Problem.of(500, detail))(scope, receive, send_with_id)
        route = getattr(scope.get("route"), "path", "other")
        self._requests.labels(route, status).inc()
        line = fields(
            request_id=request_id,
            job_id=state.get("job_id"),
            method=scope["method"],
            path=scope["path"],
            status=status,
            ms=round((time.perf_counter() - started) * 1000, 1),
        )
        log.log(logging.DEBUG if route in QUIET_ROUTES else logging.INFO, "request", extra=line)
