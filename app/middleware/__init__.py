"""What every request passes through."""

from prometheus_client import Counter
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware

from app.middleware.guard import HostAndOriginGuard
from app.middleware.request_log import RequestLog
from runtime.settings import Settings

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


def outermost_first(settings: Settings, requests: Counter) -> list[Middleware]:
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=EXPOSED_HEADERS,
    )
    always = [Middleware(RequestLog, requests), Middleware(HostAndOriginGuard, settings)]
    return [cors, *always] if settings.cors_origins else always
