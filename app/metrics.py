"""The whole service's metrics, read from Redis at each scrape, and this process's own."""

import time
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import PROCESS_COLLECTOR, Counter
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from app.service import Service
from jobs.presence import warm_workers
from jobs.statistics import BUCKETS, Totals, read_totals
from pipeline.catalogue import MODELS

COUNTERS = {
    "jobs": ("dodgeburn_jobs", "Jobs that have ended.", ["kind", "status"]),
    "failures": ("dodgeburn_failures", "Failed jobs, by their error's status.", ["kind", "code"]),
    "retries": ("dodgeburn_retries", "Jobs queued again after losing their worker.", ["kind"]),
}


def request_counter() -> Counter:
    description = "Requests that this process has answered."
    return Counter("dodgeburn_http_requests", description, ["route", "code"], registry=None)


def _stage_times(totals: Totals) -> Metric:
    family = HistogramMetricFamily(
        "dodgeburn_stage_seconds", "Time of jobs by stage.", labels=["kind", "stage"]
    )
    for labels, seconds in totals["seconds"].items():
        counts = (totals["bucket"].get((*labels, str(bound)), 0) for bound in BUCKETS)
        buckets = zip(map(floatToGoString, BUCKETS), accumulate(counts), strict=True)
        family.add_metric(labels, list(buckets), seconds)
    return family


class ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        totals = read_totals(self._service.ledger.redis)
        for total, (name, description, label_names) in COUNTERS.items():
            family = CounterMetricFamily(name, description, labels=label_names)
            for labels, count in totals[total].items():
                family.add_metric(labels, count)
            yield family
        yield _stage_times(totals)
        yield from self._service.requests.collect()
        yield from PROCESS_COLLECTOR.collect()

    def _queues(self) -> Iterator[Metric]:
        ledger = self._service.ledger
        unfinished, workers, now = ledger.unfinished(), warm_workers(ledger.redis), time.time()
        depth, age, warm = (
            GaugeMetricFamily(f"dodgeburn_{name}", description, labels=["model"])
            for name, description in (
                ("queue_depth", "Jobs waiting for a worker."),
                ("queue_age_seconds", "Age of the oldest waiting job."),
                ("workers", "Warm workers."),
            )
        )
        for model in MODELS:
            waiting = ledger.queues.waiting(model)
            oldest = min((unfinished.get(job_id, now) for job_id in waiting), default=now)
            depth.add_metric([model], len(waiting))
            age.add_metric([model], now - oldest)
            warm.add_metric([model], sum(worker.model == model for worker in workers))
        yield from (depth, age, warm)
        yield GaugeMetricFamily("dodgeburn_unfinished_jobs", "Queued or running.", len(unfinished))
