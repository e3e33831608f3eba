"""The RQ queues, one a model. An entry is only a ticket that sends a worker to a job's record."""

import secrets

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.job import Job as Ticket
from rq.serializers import JSONSerializer

from jobs.records import ID_LENGTH, Record
from pipeline.catalogue import MODELS, ModelName


def job_id_of(name: str) -> str:
    """Tickets and stored files are named after their job."""
    return name[:ID_LENGTH]


class Queues:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._queues = {
            model: Queue(f"dodgeburn-{model}", connection=redis, serializer=JSONSerializer)
            for model in MODELS
        }

    def __getitem__(self, model: ModelName) -> Queue:
        return self._queues[model]

    def issue(self, record: Record, transaction: Pipeline, *, at_front: bool = False) -> None:
        """Give the record a new ticket, and queue it."""
        queue = self[record.job.model]
        record.ticket = f"{record.job.id}-{secrets.token_hex(4)}"
        ticket = queue.create_job("dodgeburn.run", job_id=record.ticket, failure_ttl=60)
        queue.enqueue_job(ticket, pipeline=transaction, at_front=at_front)

    def withdraw(self, record: Record, transaction: Pipeline) -> None:
        queue = self[record.job.model]
        transaction.lrem(queue.key, 1, record.ticket)
        transaction.lrem(queue.intermediate_queue_key, 1, record.ticket)
        transaction.delete(Ticket.key_for(record.ticket))

    def position(self, record: Record) -> int:
        # A ticket that a worker has just taken is no longer in the list.
        return self[record.job.model].get_job_position(record.ticket) or 0

    def waiting(self, model: ModelName) -> list[str]:
        """The ids of the jobs in a queue, next first."""
        return [job_id_of(ticket) for ticket in self[model].get_job_ids()]
