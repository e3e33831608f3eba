"""Starting and stopping the service's processes, on loopback."""

import os
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

import httpx

from runtime.settings import PREFIX


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def environment_without_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if PREFIX not in name}


def wait_for(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return True
        time.sleep(0.2)
    return False


def stop(*processes: subprocess.Popen[bytes]) -> None:
    for process in processes:
        process.terminate()
        process.wait()
