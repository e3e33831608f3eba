"""The soak's jobs, and a client that sees each one through and checks what comes back."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import cv2
import httpx
import numpy as np

from imaging.picture import Encoded, Picture
from imaging.raster import Floats, Raster
from imaging.reading import read
from imaging.writing import write_hdr, write_sdr

PATIENCE_SECONDS = 300
PAIRS = [
    ("/tonemap", "exr", "jpeg"),
    ("/tonemap", "hdr", "png"),
    ("/tonemap", "exr", "webp"),
    ("/inverse-tonemap", "jpeg", "exr"),
    ("/inverse-tonemap", "png", "hdr"),
    ("/inverse-tonemap", "jpeg", "ultrahdr"),
]


@dataclass(frozen=True)
class Order:
    """Each of 10,000 has a size of its own, which is how a result that went astray is known."""

    number: int
    path: str
    files: list[bytes]
    format: str
    size: tuple[int, int]
    bad: bool
    cancel: bool
    sourced: bool
    """Its upload goes with another job, which is canceled or deleted once this one is accepted."""

    @property
    def label(self) -> str:
        return "bracket" if len(self.files) > 1 else "source job" if self.sourced else "job"


def make_order(number: int, seed: int) -> Order:
    chance = random.Random(f"{seed} {number}")
    path, source, target = chance.choice(PAIRS)
    # Scattered, so that late jobs are no larger than early ones and memory can be compared.
    size = tuple(64 + side for side in divmod(number * 7919 % 10_000, 100))
    coarse = np.random.default_rng(number).random((12, 12, 3), dtype=np.float32)
    scene = np.asarray(cv2.resize(coarse, size), np.float32)
    if number % 10 == 3:
        files = [_file(write_sdr, (scene * 2**stops).clip(0, 1), "png") for stops in (-2, 0, 2)]
    elif path == "/tonemap":
        files = [_file(write_hdr, np.exp2(12 * scene - 8), source)]
    else:
        files = [_file(write_sdr, scene, source)]
    if bad := number % 10 == 9:
        data = files[0]
        files = [chance.choice([b"", b"no picture " * 50, data[: len(data) // 2], data[:-500]])]
    cancel, sourced = number % 50 == 0, number % 10 == 6
    return Order(number, path, files, target, (size[0], size[1]), bad, cancel, sourced)


def _file(write: Callable[[Raster, str, Picture], Encoded], light: Floats, format: str) -> bytes:
    raster = Raster.of(light)
    return write(raster, format, Picture(light=raster)).data


class Client:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def outcome(self, order: Order) -> str:
        """How the order ended. Anything in capitals is a fault of the service."""
        try:
            return self._see_through(order)
        except TimeoutError:
            return "LOST"

    def _submit(self, order: Order) -> httpx.Response:
        def post(role: str, files: object, **options: str) -> httpx.Response:
            key = {"Idempotency-Key": f"{role}-{order.number}"}
            options["format"] = order.format
            if order.path == "/tonemap" and order.number % 7:  # most need not spend on the sampler
                options["steps"] = "1"
            return self._call("POST", order.path, params=options, files=files, headers=key)

        files = [("file", (str(order.number), data)) for data in order.files]
        if not order.sourced:
            return post("order", files)
        if (kept := post("kept", files, keep="true")).is_error:
            return kept
        answer = post("order", None, source=kept.json()["id"])
        for _ in ("cancel", "delete"):
            self._call("DELETE", kept.headers["location"])
        return answer

    def _see_through(self, order: Order) -> str:
        answer = self._submit(order)
        if answer.is_client_error:
            return "bad upload refused" if order.bad else "GOOD UPLOAD REFUSED"
        url, deadline = answer.headers["location"], time.monotonic() + PATIENCE_SECONDS
        # A 404 is the answer to a repeat, when the API was killed before it gave the 204.
        if order.cancel and self._call("DELETE", url).status_code in (204, 404):
            return "deleted"
        while (job := answer.json()).get("status") in ("queued", "running"):
            if time.monotonic() > deadline:
                raise TimeoutError
            answer = self._call("GET", url, headers={"Prefer": "wait=20"})
        if answer.is_error:
            return "LOST"
        if job["filename"] != str(order.number):
            return "MIXED UP"
        if job["status"] == "canceled":
            return "canceled" if order.cancel else "CANCELED UNASKED"
        if job["status"] == "failed":
            blamed_on_file = order.bad and job["error"]["status"] == 422
            return "bad upload failed" if blamed_on_file else "FAILED WRONGLY"
        if order.bad:
            return "BAD UPLOAD SUCCEEDED"
        if (result := self._call("GET", job["result"]["url"])).is_error:
            return "LOST"
        light = read(result.content).light
        if (light.width, light.height) != order.size:
            return "MIXED UP"
        if len(order.files) > 1 and len(job["result"]["frames"]) != len(order.files):
            return "MIXED UP"
        if job["attempts"] > 1:
            return "succeeded after its worker was killed"
        return f"{order.label} succeeded"

    def _call(self, method: str, url: str, **arguments: Any) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):  # the API is restarting
                answer = self._http.request(method, url, **arguments)
                if answer.status_code not in (429, 503):
                    return answer
            time.sleep(0.5)
        raise TimeoutError
