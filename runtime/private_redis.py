"""The Redis that `serve` runs for itself: persistent, and on a socket only its user can open."""

import logging
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from runtime.logs import fields
from runtime.settings import Settings, SetupError
from runtime.supervisor import Supervisor

log = logging.getLogger("dodgeburn.supervisor")

SERVERS = ("redis-server", "valkey-server")
INSTALLERS = {
    "apt-get": "sudo apt-get install redis-server",
    "dnf": "sudo dnf install valkey",
    "pacman": "sudo pacman -S valkey",
    "apk": "sudo apk add redis",
    "brew": "brew install redis",
}
PATIENCE_SECONDS = 60


def find_server() -> Path | None:
    """Redis or Valkey, on PATH or beside this interpreter."""
    folders = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    found = (shutil.which(name, path=folders) for name in SERVERS)
    return next((Path(path) for path in found if path), None)


def install_command() -> str:
    commands = (command for manager, command in INSTALLERS.items() if shutil.which(manager))
    return next(commands, "conda install -c conda-forge redis-server")


def server_command(settings: Settings) -> list[str]:
    """Make the server's folders, and give the command that runs it."""
    if not (server := find_server()):
        raise SetupError(f"Found neither Redis nor Valkey. Install one with: {install_command()}")
    folder, socket_folder = settings.data_dir / "redis", settings.redis_socket.parent
    for private in (folder, socket_folder):
        private.mkdir(mode=0o700, exist_ok=True)
    if socket_folder != folder and socket_folder.lstat().st_uid != os.getuid():
        raise SetupError(f"{socket_folder}, the folder for Redis's socket, is another user's.")
    configuration = {
        "port": 0,
        "unixsocket": settings.redis_socket,
        "unixsocketperm": 700,
        "dir": folder,
        "logfile": "redis.log",
        "appendonly": "yes",
        "appendfsync": "everysec",  # with `always`, Redis exits when the disk is full
        "save": "",
        "maxmemory-policy": "noeviction",
    }
    arguments = (part for name, value in configuration.items() for part in (f"--{name}", value))
    # Redis 7.2 and later refuse to start if LANG names a locale that is not installed.
    return ["env", "LC_ALL=C", str(server), *map(str, arguments)]


def _ask(settings: Settings, command: bytes) -> bytes | None:
    """The reply, or None if nothing listens. A bare socket spares `serve` the client's import."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(5)
        connection.connect(str(settings.redis_socket))
        connection.sendall(command + b"\r\n")
        return connection.recv(64)
    return None


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)


def start_redis(settings: Settings, supervisor: Supervisor) -> None:
    """Call with the data folder locked: any server still on its socket is then an orphan."""
    command = server_command(settings)
    _wait_until(lambda: _ask(settings, b"SHUTDOWN") is None)
    folder = settings.data_dir / "redis"

    def starts() -> bool:
        process = supervisor.add("redis", command)
        _wait_until(lambda: process.poll() is not None or _ask(settings, b"PING") == b"+PONG\r\n")
        if process.returncode is not None:
            supervisor.forget("redis")
        return process.returncode is None

    if not (starts() or (_repair_journal(folder) and starts())):
        raise SetupError(f"Redis did not start; see {folder / 'redis.log'}.")


def _repair_journal(folder: Path) -> bool:
    """Cut a damaged append-only file back to what is whole. False if that was not the trouble."""
    # Redis 7 has a folder of files and a manifest, where Redis 6 has one file.
    journals = [*folder.glob("appendonlydir/*.manifest"), *folder.glob("appendonly.aof")]
    if not (journals and (server := find_server())):
        return False

    def check(*flags: str) -> bool:
        # The server's program is its own checker, when it is called by that name.
        name = server.name.replace("server", "check-aof")
        command = [name, *flags, str(journals[0])]
        done = subprocess.run(command, executable=server, input=b"y\n", capture_output=True)
        return done.returncode == 0

    if check():
        return False
    copy = folder.with_name(f"redis-damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    try:
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*.sock"))
    except OSError as error:
        shutil.rmtree(copy, ignore_errors=True)
        raise SetupError(f"Redis's file is damaged, and cannot be copied: {error}") from error
    if not check("--fix"):
        shutil.rmtree(copy)
        return False
    log.warning(
        "Redis's append-only file was damaged, as by a power cut. Recovered all that came before "
        "the damage, and kept a copy",
        extra=fields(copy=str(copy)),
    )
    return True
