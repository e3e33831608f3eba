"""A child process that makes previews, so that no file can crash, hang or bloat the API.

It stays between files, since starting it takes longer than most previews do.
"""

import json
import logging
import subprocess
import sys
import threading
from multiprocessing.connection import Connection, Pipe
from typing import Any, BinaryIO

from app.page import render
from jobs.records import ProblemError
from runtime.logs import fields

log = logging.getLogger("dodgeburn.api")

PATIENCE_SECONDS = 60
CHUNK = 1 << 20


class Decoder:
    """Makes one preview at a time. The child ends when the API's end of the pipe closes."""

    def __init__(self) -> None:
        self.child: subprocess.Popen[bytes] | None = None
        self._pipe: Connection
        self._starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            if self.child is None or self.child.poll() is not None:
                self._spawn()

    def _spawn(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            # By path, since `-m` would import this package and the whole API with it.
            self.child = subprocess.Popen(
                [sys.executable, "-P", render.__file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # decoders print their warnings
            )

    def preview(self, file: BinaryIO, **request: Any) -> bytes:
        """The JSON of a `Preview`. `request` has the other arguments of `render._preview`."""
        self.start()
        try:
            failure, answer = self._exchange(file, request)
        except EOFError, ConnectionError:
            log.error("preview crashed", extra=fields(status=self._stop()))
            raise ProblemError(422, render.UNREADABLE) from None
        except BaseException:
            self._stop()  # it is partway through a file
            raise
        if error := failure.get("error"):
            log.error("preview failed", extra=fields(error=error))
        if failure:
            raise ProblemError(failure["status"], failure["detail"])
        return answer

    def _exchange(self, file: BinaryIO, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
        self._pipe.send_bytes(json.dumps(request).encode())
        while chunk := file.read(CHUNK):
            self._pipe.send_bytes(chunk)
        self._pipe.send_bytes(b"")
        if not self._pipe.poll(PATIENCE_SECONDS):
            raise ProblemError(422, f"Reading the file took over {PATIENCE_SECONDS} s.")
        return json.loads(self._pipe.recv_bytes()), self._pipe.recv_bytes()

    def _stop(self) -> int:
        assert self.child
        self._pipe.close()
        self.child.kill()
        return self.child.wait()
