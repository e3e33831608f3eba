"""The checks that keep web pages from a keyless service."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.problems import problem_response
from jobs.records import Problem
from runtime.settings import Settings, host_name, is_loopback, variable


class HostAndOriginGuard:
    """Any web page can make a browser post to localhost, or point its own name at 127.0.0.1."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._hosts = settings.allowed_host_names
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
        name = host_name(f"//{host}")
        if self._checks_host and not (is_loopback(name) or name in self._hosts):
            return f"The host {host!r} is not listed in {variable('allowed_hosts')}."
        if not self._checks_origin or origin is None or origin in self._origins:
            return None
        # A proxy may have rewritten Host, and then the page's own origin is a listed host.
        if origin.partition("://")[2] == host or host_name(origin) in self._hosts:
            return None
        return f"The origin {origin!r} is not listed in {variable('cors_origins')}."
