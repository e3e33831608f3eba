"""What `doctor` looks at. Each check tries the real thing."""

import platform
import subprocess
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version
from typing import Literal, NamedTuple

import torch
from redis import Redis, RedisError

from cli.flags import options_from
from imaging.raster import thread_count
from imaging.reading import read
from models.errors import DeviceError, WeightsError
from pipeline.core import Pipeline, sample_photo
from pipeline.kinds import KINDS, Kind
from runtime.private_redis import find_server, install_command
from runtime.settings import Settings, SetupError, load_settings, variable


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def run_checks() -> Iterator[Finding]:
    versions = f"Python {platform.python_version()}, torch {torch.__version__}"
    yield Finding("ok", "dodgeburn", f"{version('dodgeburn')} on {versions}")
    try:
        settings = load_settings()
    except SetupError as error:
        yield Finding("FAIL", "settings", str(error))
        return
    yield _redis(settings)
    try:
        pipeline = Pipeline.load(device=settings.device)
    except WeightsError as error:
        yield Finding("FAIL", "weights", str(error))
    except DeviceError as error:
        yield Finding("FAIL", "device", str(error))
    else:
        yield _device(torch.device(pipeline.device))
        held = ", ".join(f"{name} {digest}" for name, digest in pipeline.versions.items())
        yield Finding("ok", "weights", held)
        for kind in KINDS.values():
            yield from _formats(pipeline, kind)


def _device(device: torch.device) -> Finding:
    if device.type == "cuda":
        return Finding("ok", "device", f"cuda, {torch.cuda.get_device_name(device)}")
    return Finding("ok", "device", f"{device}, {thread_count()} threads")


def _redis(settings: Settings) -> Finding:
    if settings.redis_url:
        try:
            with closing(Redis.from_url(settings.redis_url, socket_connect_timeout=5)) as redis:
                redis.ping()
        except (RedisError, ValueError) as error:
            return Finding("FAIL", "redis", f"{variable('redis_url')} does not answer: {error}")
        return Finding("ok", "redis", f"{variable('redis_url')} answers")
    if not (server := find_server()):
        advice = f"not found; only the service needs it. Install it with: {install_command()}"
        return Finding("note", "redis", advice)
    answer = subprocess.run([server, "--version"], capture_output=True, text=True, check=False)
    if answer.returncode:
        return Finding("FAIL", "redis", f"{server} does not run: {answer.stderr.strip()}")
    return Finding("ok", "redis", f"{server} ({answer.stdout.partition(' sha=')[0].strip()})")


def _formats(pipeline: Pipeline, kind: Kind) -> Iterator[Finding]:
    """Run the job on a small picture in each format, and read each result back."""
    working = []
    for format in kind.formats:
        try:
            read(pipeline.run(sample_photo(), options_from(kind, {"format": format})).data)
            working.append(format)
        except Exception as error:  # a broken codec may raise anything
            yield Finding("FAIL", kind.name, f"cannot write and read {format}: {error}")
    if working:
        yield Finding("ok", kind.name, f"writes and reads {', '.join(working)}")
