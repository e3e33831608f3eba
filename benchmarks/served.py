"""A `dodgeburn serve` of the benchmark's own, with default settings."""

import io
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.processes import environment_without_settings, free_port, stop, wait_for
from runtime.supervisor import python_module

# An image, a bracket, or nothing for a job with a `source`.
Upload = bytes | list[bytes] | None


@dataclass(frozen=True)
class Served:
    http: httpx.Client
    worker: psutil.Process
    seconds_to_ready: float

    def convert(self, kind: str, upload: Upload, **options: str) -> httpx.Response:
        """Upload, wait and download, in one call."""
        return self._post(kind, upload, options, "image/*")

    def job(self, kind: str, upload: Upload, **options: str) -> Any:
        return self._post(kind, upload, options, "application/json").json()

    def _post(
        self, kind: str, upload: Upload, options: dict[str, str], accept: str
    ) -> httpx.Response:
        answer = self.http.post(
            f"/{kind}",
            # As a stream: httpx takes quadratic time to send hundreds of megabytes of plain bytes.
            content=io.BytesIO(upload) if isinstance(upload, bytes) else None,
            files=[("file", io.BytesIO(x)) for x in upload] if isinstance(upload, list) else None,
            params=options,
            headers={"Prefer": "wait=300", "Accept": accept},
        )
        if answer.status_code != 200:
            raise SystemExit(f"/{kind} answered {answer.status_code}: {answer.text}")
        return answer


@contextmanager
def served(checkout: Path | None = None) -> Iterator[Served]:
    """`checkout` holds another commit to serve."""
    port = free_port()
    environment = environment_without_settings()
    if checkout:
        environment["PYTHONPATH"] = str(checkout.resolve())
    with (
        tempfile.TemporaryDirectory() as folder,
        (Path(folder) / "log").open("wb") as log,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as http,
    ):
        command = [*python_module("cli", "serve"), f"--port={port}", f"--data-dir={folder}/data"]
        began = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            if not wait_for(lambda: http.get("/ready").is_success, 300):
                raise SystemExit(f"The service did not start:\n{Path(log.name).read_text()}")
            seconds = time.perf_counter() - began
            children = psutil.Process(process.pid).children()
            yield Served(http, next(c for c in children if "compact" in c.cmdline()), seconds)
        finally:
            stop(process)
