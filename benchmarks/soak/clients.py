"""The soak's jobs, and a client that sees each one through and checks what comes back."""

import random
import time
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np

from imaging.picture import Picture
from imaging.raster import Raster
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
    """No two have the same size, which is how a result that went astray is known."""

    number: int
    path: str
    data: bytes
    format: str
    size: tuple[int, int]
    bad: bool
    cancel: bool


def make_order(number: int, seed: int) -> Order:
    chance = random.Random(f"{seed} {number}")
    path, source, target = chance.choice(PAIRS)
    width, height = 64 + number % 40, 64 + number // 40
    noise = np.random.default_rng(number).random((height, width, 3), dtype=np.float32)
    light = Raster.of(np.exp2(12 * noise - 8) if path == "/tonemap" else noise)
    write = write_hdr if path == "/tonemap" else write_sdr
    data = write(light, source, Picture(light=light)).data
    if bad := number % 10 == 9:
        data = chance.choice([b"", b"no picture " * 50, data[: len(data) // 2], data[:-500]])
    return Order(number, path, data, target, (width, height), bad, cancel=number % 50 == 0)


class Client:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http

    def outcome(self, order: Order) -> str:
        """How the order ended. Anything in capitals is a fault of the service."""
        try:
            return self._see_through(order)
        except TimeoutError:
            return "LOST"

    def _see_through(self, order: Order) -> str:
        answer = self._call(
            "POST",
            order.path,
            params={"format": order.format},
            files={"file": (f"{order.number}", order.data)},
            headers={"Idempotency-Key": f"order-{order.number}"},
        )
        if answer.is_client_error:
            return "bad upload refused" if order.bad else "GOOD UPLOAD REFUSED"
        url, deadline = answer.headers["location"], time.monotonic() + PATIENCE_SECONDS
        if order.cancel and self._call("DELETE", url).status_code == httpx.codes.NO_CONTENT:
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
        return "succeeded" if job["attempts"] == 1 else "succeeded after its worker was killed"

    def _call(self, method: str, url: str, **arguments: Any) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            answer = self._http.request(method, url, **arguments)
            if answer.status_code not in (429, 503):
                return answer
            time.sleep(0.5)
        raise TimeoutError
