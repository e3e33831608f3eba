"""Who may use the service: API keys, and the checks that keep web pages from a keyless one."""

import hashlib
import hmac
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.problems import problem_response
from app.service import Current
from jobs.records import Problem, ProblemError
from runtime.settings import Settings, is_loopback, variable

ERRORS = {
    401: "This service needs an API key: send the header Authorization: Bearer KEY.",
    403: "The request's Host or Origin is not one that the service allows.",
    503: "The service's Redis is down or full.",
}

_bearer = HTTPBearer(
    auto_error=False, description=f"One of {variable('api_keys')}, if any are set."
)


def _digest(key: bytes) -> str:
    return hashlib.sha256(b"dodgeburn owner " + key).hexdigest()[:32]


async def identify(
    service: Current, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str:
    """The caller, as jobs name their owner. No route declares a body, so none is read before."""
    if not service.settings.api_keys:
        return ""
    if credentials is None:
        raise ProblemError(401, ERRORS[401], {"WWW-Authenticate": "Bearer"})
    owner = _digest(credentials.credentials.encode("latin-1"))
    if any(hmac.compare_digest(owner, _digest(key.encode())) for key in service.settings.api_keys):
        return owner
    challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
    raise ProblemError(401, "The API key is not one of this service's.", challenge)


Owner = Annotated[str, Depends(identify)]


def _host_name(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


class HostAndOriginGuard:
    """Any web page can make a browser post to localhost, or point its own name at 127.0.0.1."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._hosts = {_host_name(f"//{host}") for host in settings.allowed_hosts} - {""}
        self._origins = set(settings.cors_origins)
        local = is_loopback(settings.host)
        self._checks_host = (local or bool(self._hosts)) and "*" not in self._hosts
        self._checks_origin = (local or not settings.api_keys) and "*" not in self._origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        app = problem_response(Problem.of(403, refusal)) if refusal else self._app
        await app(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        name = _host_name(f"//{host}")
        if self._checks_host and not (is_loopback(name) or name in self._hosts):
            return f"The host {host!r} is not listed in {variable('allowed_hosts')}."
        if not self._checks_origin or origin is None or origin in self._origins:
            return None
        # A proxy may have rewritten Host, and then the page's own origin is a listed host.
        if origin.partition("://")[2] == host or _host_name(origin) in self._hosts:
            return None
        return f"The origin {origin!r} is not listed in {variable('cors_origins')}."
