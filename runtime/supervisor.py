"""Keeps child processes running, and stops them in order."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from types import FrameType

from runtime.logs import fields
from runtime.settings import EXIT_MISCONFIGURED, Settings

log = logging.getLogger("dodgeburn.supervisor")

STEADY_SECONDS = 20  # a child that lived this long is restarted at once
LONGEST_PAUSE = 5


def python_module(name: str, *arguments: str) -> list[str]:
    # -P keeps the working directory off the path: it may well hold an app.py or a models/.
    return [sys.executable, "-P", "-m", name, *arguments]


@dataclass
class Child:
    name: str
    command: Sequence[str]
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    due_at: float = 0
    pause: float = 0
    frozen_at: float | None = None

    def start(self) -> None:
        # In a session of its own, Ctrl-C does not reach it out of turn.
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.DEVNULL, start_new_session=True
        )
        self.started_at, self.frozen_at = time.monotonic(), None
        log.info("started", extra=fields(child=self.name, child_pid=self.process.pid))

    def poll(self, longest_freeze: float) -> int | None:
        """The exit code, if it has ended. One that stays frozen, as by SIGSTOP, is killed."""
        assert self.process
        if self.process.returncode is not None:
            return self.process.returncode
        changed, status = os.waitpid(self.process.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if not changed:
            if self.frozen_at and time.monotonic() - self.frozen_at > longest_freeze:
                log.warning("frozen; killing", extra=fields(child=self.name))
                self.frozen_at = None
                self.process.kill()
        elif os.WIFSTOPPED(status) or os.WIFCONTINUED(status):
            self.frozen_at = time.monotonic() if os.WIFSTOPPED(status) else None
        else:
            self.process.returncode = os.waitstatus_to_exitcode(status)
        return self.process.returncode

    def schedule_restart(self) -> None:
        now = time.monotonic()
        if now - self.started_at > STEADY_SECONDS:
            self.pause = 0
        self.process, self.due_at = None, now + self.pause
        self.pause = min(self.pause + 0.5, LONGEST_PAUSE)


class Supervisor:
    def __init__(self, settings: Settings, held_files: Sequence[int] = ()) -> None:
        """`held_files` stay open, and so locked, until every child is gone."""
        self._drain_timeout = settings.drain_timeout
        self._longest_freeze = settings.lease
        self._children: list[Child] = []
        self._signals = 0
        self._reaper = subprocess.Popen(
            python_module("runtime.reaper"),
            stdin=subprocess.PIPE,
            bufsize=0,
            pass_fds=held_files,
            start_new_session=True,
        )

    def __enter__(self) -> Supervisor:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the children, the last added first, and those of one name together."""
        for name, group in groupby(self._children[::-1], lambda child: child.name):
            self._stop(name, [child.process for child in group if child.process])
            self.forget(name)
        self._reaper.communicate()

    def add(self, name: str, command: Sequence[str]) -> subprocess.Popen[bytes]:
        child = Child(name, command)
        child.start()
        self._children.append(child)
        self._tell_reaper()
        assert child.process
        return child.process

    def run(self) -> int:
        """Restart children as they die, until a signal comes or one cannot work as it is set up."""
        while not self._signals:
            for child in self._children:
                if child.process is None:
                    if time.monotonic() >= child.due_at:
                        child.start()
                        self._tell_reaper()
                elif (code := child.poll(self._longest_freeze)) == EXIT_MISCONFIGURED:
                    return 1
                elif code is not None:
                    log.warning("exited; restarting", extra=fields(child=child.name, code=code))
                    child.schedule_restart()
                    self._tell_reaper()
            time.sleep(0.1)
        log.info("stopping after the running job; a second signal stops at once")
        return 0

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._signals += 1

    def _stop(self, name: str, processes: Sequence[subprocess.Popen[bytes]]) -> None:
        for process in processes:
            process.terminate()
            process.send_signal(signal.SIGCONT)  # in case it is frozen
        asked_at = time.monotonic()
        for process in processes:
            while process.poll() is None:
                # Even in a hurry, Redis gets the moment it needs to write out its file.
                patience = 2 if self._signals > 1 else max(self._drain_timeout, 2)
                if time.monotonic() - asked_at > patience:
                    process.kill()
                time.sleep(0.02)
            log.info("stopped", extra=fields(child=name))

    def forget(self, name: str) -> None:
        """Stop following a child that has ended."""
        self._children = [child for child in self._children if child.name != name]
        self._tell_reaper()

    def _tell_reaper(self) -> None:
        pids = [str(child.process.pid) for child in self._children if child.process]
        assert self._reaper.stdin
        with suppress(BrokenPipeError):
            self._reaper.stdin.write(f"{' '.join(pids)}\n".encode())
