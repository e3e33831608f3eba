"""Running totals, kept in Redis so that they outlive workers and any API process can give them."""

from collections import defaultdict
from typing import cast

from redis import Redis
from redis.client import Pipeline

from jobs.records import Job

TOTALS = "dodgeburn:totals"
BUCKETS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, float("inf"))

Totals = dict[str, dict[tuple[str, ...], float]]


def _add(transaction: Pipeline, amount: float, *name_and_labels: object) -> None:
    transaction.hincrbyfloat(TOTALS, "|".join(map(str, name_and_labels)), amount)


def count_retry(job: Job, transaction: Pipeline) -> None:
    _add(transaction, 1, "retries", job.kind)


def count_ending(job: Job, transaction: Pipeline) -> None:
    _add(transaction, 1, "jobs", job.kind, job.status)
    if job.error:
        _add(transaction, 1, "failures", job.kind, job.error.status)
    stages = dict(job.result.seconds) if job.result else {}
    if job.started_at:
        stages["queue"] = max(0, (job.started_at - job.created_at).total_seconds())
    for stage, seconds in stages.items():
        bucket = next(bound for bound in BUCKETS if seconds <= bound)
        _add(transaction, 1, "bucket", job.kind, stage, bucket)
        _add(transaction, seconds, "seconds", job.kind, stage)


def read_totals(redis: Redis) -> Totals:
    """Each total by name, then by labels."""
    totals: Totals = defaultdict(dict)
    for field, value in cast(dict[bytes, bytes], redis.hgetall(TOTALS)).items():
        name, *labels = field.decode().split("|")
        totals[name][tuple(labels)] = float(value)
    return totals
