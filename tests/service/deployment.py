"""Real processes for tests: Redis, the API, workers and `serve`, on loopback."""

import io
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
from PIL import Image
from redis import Redis

from runtime.private_redis import server_command
from runtime.settings import Settings, variable

ROOT = Path(__file__).parents[2]
DODGEBURN = [sys.executable, "-m", "cli"]
SMALL = [sys.executable, "-m", "tests.service.small_pipeline"]


def png(shade=128, size=8):
    file = io.BytesIO()
    Image.new("RGB", (size, size), (shade, shade, shade)).save(file, "PNG")
    return file.getvalue()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=60):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.03)
    raise AssertionError(f"still false after {seconds} s: {condition}")


class Deployment:
    """Keyword arguments are settings. Leaving the `with` block kills whatever was started."""

    def __init__(self, folder, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.settings = {
            "data_dir": self.folder / "data",
            "port": port,
            "min_free_mb": 1,
            "workers": 1,
        } | settings
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("DODGEBURN_", "AWS_"))
        }
        self.log = self.folder / "log"
        self.client = self.connect()
        if keys := settings.get("api_keys"):
            self.client.headers["Authorization"] = f"Bearer {keys.split(',')[0]}"
        self._local = Settings(data_dir=self.settings["data_dir"], redis_url=None)
        self.redis_url = self._local.redis_address
        self.redis = Redis.from_url(self.redis_url)
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._processes):
            if process.poll() is None:
                family = [psutil.Process(process.pid)]
                for member in family + family[0].children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()
                process.wait()
        self.client.close()
        self.redis.close()

    def connect(self, max_connections=100):
        limits = httpx.Limits(max_connections=max_connections, keepalive_expiry=2)
        return httpx.Client(base_url=self.url, timeout=90, limits=limits, trust_env=False)

    def start(self, command, *, cwd=ROOT, **settings):
        env = {variable(name): str(value) for name, value in (self.settings | settings).items()}
        with self.log.open("ab") as log:
            process = subprocess.Popen(command, env=self.env | env, cwd=cwd, stdout=log, stderr=log)
        self._processes.append(process)
        return process

    def start_redis(self):
        self._local.data_dir.mkdir(exist_ok=True)
        process = self.start(server_command(self._local))
        self._await(process, self._local.redis_socket.exists)
        return process

    def start_api(self, **settings):
        process = self.start([*DODGEBURN, "api"], **settings)
        self._await(process, lambda: self.client.get("/health").is_success)
        return process

    def start_worker(self, model="compact", *, small=False, **settings):
        """`dodgeburn worker`, or with `small` the same around the small pipeline. Needs the API."""
        before = self.warm_workers()
        command = [*SMALL, "worker", model] if small else [*DODGEBURN, "worker", "--model", model]
        process = self.start(command, **settings)
        self._await(process, lambda: self.warm_workers() > before)
        return process

    def serve(self, *, small=False, **settings):
        """`dodgeburn serve`, or with `small` the same around the small pipeline."""
        command = [*SMALL, "serve", "compact"] if small else [*DODGEBURN, "serve"]
        process = self.start(command, **settings)
        self._await(process, self.warm_workers)
        return process

    def warm_workers(self):
        return self.client.get("/ready").json().get("workers", 0)

    def post(self, data=None, path="/tonemap", headers=None, **options):
        content = png() if data is None else data
        return self.client.post(path, content=content, params=options, headers=headers)

    def submit(self, data=None, path="/tonemap", **options):
        answer = self.post(data, path, **options)
        assert answer.status_code == 202, answer.text
        return answer.json()

    def poll(self, job):
        return self.client.get(f"/jobs/{job['id']}").json()

    def running(self, job):
        """The job once its worker has reported progress."""
        return until(lambda: (now := self.poll(job)).get("progress") and now)

    def ended(self, job):
        return self.client.get(f"/jobs/{job['id']}", headers={"Prefer": "wait=60"}).json()

    def files(self):
        return sorted(path.name for path in (self._local.data_dir / "files").iterdir())

    def log_entries(self):
        lines = self.log.read_text().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{")]

    def child(self, name):
        """The process that a supervisor has last started under this name."""
        starts = [entry for entry in self.log_entries() if "child_pid" in entry]
        return psutil.Process(
            [entry for entry in starts if entry["child"] == name][-1]["child_pid"]
        )

    def _await(self, process, condition):
        until(lambda: process.poll() is not None or condition(), seconds=180)
        assert process.poll() is None, self.log.read_text()[-3000:]
