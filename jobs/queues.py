"""The RQ queues, one a model. An entry is only a ticket that sends a worker to a job's record."""

import re
import secrets

from redis import Redis
from redis.client import Pipeline
from rq import Queue
from rq.job import Job as Ticket
from rq.serializers import JSONSerializer

from jobs.records import ID_LENGTH, Record
from pipeline.catalogue import MODELS, ModelName

LANE_LENGTH = 8  # a ticket is JOB-RANDOM, and then this much of its owner
JOB_FILE = re.compile(rf"[0-9a-f]{{{ID_LENGTH}}}(-[0-9a-f]{{8,16}})?\.[a-z]+[0-9]*")

# Moves the last ticket, its owner's nth, ahead of the first that is beyond its own owner's nth.
TAKE_TURNS = f"""
local tickets = redis.call('LRANGE', KEYS[1], 0, -1)
local function lane(ticket) return string.sub(ticket, {ID_LENGTH + len("-") + 8 + 1}) end
local own, turn, after = lane(tickets[#tickets]), 1, 0
for place = 1, #tickets - 1 do
    if lane(tickets[place]) == own then turn, after = turn + 1, place end
end
local turns = {{}}
for place = 1, #tickets - 1 do
    local other = lane(tickets[place])
    turns[other] = (turns[other] or 0) + 1
    if place > after and turns[other] > turn then
        return redis.call('LINSERT', KEYS[1], 'BEFORE', tickets[place], redis.call('RPOP', KEYS[1]))
    end
end
"""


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
        """Give the record a new ticket, and queue it so that keys take turns."""
        queue = self[record.job.model]
        record.ticket = f"{record.job.id}-{secrets.token_hex(4)}{record.owner[:LANE_LENGTH]}"
        ticket = queue.create_job("dodgeburn.run", job_id=record.ticket, failure_ttl=60)
        queue.enqueue_job(ticket, pipeline=transaction, at_front=at_front)
        if record.owner and not at_front:
            transaction.eval(TAKE_TURNS, 1, queue.key)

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
