"""The API process."""

import gc
import logging
import signal
import socket

import uvicorn

from app.connections import Connection
from app.main import create_app
from app.waiting import JobWaiter
from runtime.settings import Settings, SetupError

log = logging.getLogger("dodgeburn.api")

# Portable builds of Python lack the name. The number is Linux's.
_TCP_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, waiter: JobWaiter) -> None:
        super().__init__(config)
        self._waiter = waiter

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._waiter.release()  # or each long poll would hold up the exit
        await super().shutdown(sockets)


def run_api(settings: Settings) -> None:
    settings.require_safe_address()
    host, port, ipv6 = settings.host, settings.port, ":" in settings.host
    app = create_app(settings)
    app.state.service.upkeep.claim.verify_if_reachable()
    try:
        family = socket.AF_INET6 if ipv6 else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port or --host."
        ) from error
    # asyncio turns off Nagle's 40 ms delay only on sockets that it has made itself.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Without this the kernel takes megabytes at a time, and a slow reader looks like a silent one.
    listener.setsockopt(socket.IPPROTO_TCP, _TCP_NOTSENT_LOWAT, 256 << 10)
    config = uvicorn.Config(
        app,
        http=Connection.limited(settings.idle_timeout),
        root_path=settings.root_path,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=round(settings.drain_timeout),
    )
    gc.freeze()  # a full collection over everything imported would stall all requests
    log.info(f"Dodgeburn is listening on http://{f'[{host}]' if ipv6 else host}:{port}")
    server = _Server(config, app.state.service.waiter)
    # uvicorn raises the signal again once it has drained, and that should not count as a failure.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, server.handle_exit)
    server.run([listener])
    if refusal := getattr(app.state, "refusal", None):
        raise refusal
