"""What the service itself costs: around a small job, and for a poll under load."""

import socket
import time
from contextlib import ExitStack

import numpy as np

from benchmarks.served import Served

WAITERS = 200
BACKLOG = 40
POLLS = 1000


def overhead_and_polls(service: Served, small: bytes, larger: bytes) -> str:
    added = np.median([_overhead(service, small) for _ in range(20)])
    middle, slow = np.percentile(_polls_under_load(service, larger), [50, 99])
    return (
        f"The service adds {1000 * added:.0f} ms to a small job. With the worker busy and "
        f"{WAITERS} clients waiting, a poll takes {1000 * middle:.1f} ms at the median and "
        f"{1000 * slow:.1f} ms at the 99th percentile."
    )


def _overhead(service: Served, data: bytes) -> float:
    """From the upload to the result's last byte, less the pipeline's own stages."""
    began = time.perf_counter()
    job = service.http.post("/tonemap", content=data, headers={"Prefer": "wait=60"}).json()
    service.http.get(job["result"]["url"]).raise_for_status()
    stages = job["result"]["seconds"]
    return float(
        time.perf_counter() - began - sum(stages[x] for x in ("decode", "model", "encode"))
    )


def _polls_under_load(service: Served, data: bytes) -> list[float]:
    http, address = service.http, service.http.base_url
    jobs = [http.post("/tonemap", content=data).headers["location"] for _ in range(BACKLOG)]
    wait = f"GET {jobs[-1]} HTTP/1.1\r\nHost: {address.host}\r\nPrefer: wait=60\r\n\r\n".encode()
    times: list[float] = []
    with ExitStack() as waiters:
        for _ in range(WAITERS):
            waiters.enter_context(socket.create_connection((address.host, address.port))).sendall(
                wait
            )
        time.sleep(0.5)
        status = "queued"
        while status == "queued" and len(times) < POLLS:
            began = time.perf_counter()
            status = http.get(jobs[-1]).json()["status"]
            times.append(time.perf_counter() - began)
        http.get(jobs[-1], headers={"Prefer": "wait=60"})
    return times
