"""The races that real processes rarely hit, played out step by step on a real Redis."""

from datetime import timedelta

import pytest

from jobs.ledger import Ledger
from jobs.records import Job, Problem, Record, new_id, now
from jobs.stores import open_store
from jobs.upkeep import Upkeep
from pipeline.kinds import TonemapOptions

FAILURE = Problem.of(422, "The file is damaged.")


@pytest.fixture
def ledger(settings):
    return Ledger(settings)


@pytest.fixture
def upkeep(ledger, settings):
    return Upkeep(ledger, open_store(settings))


def submit(ledger, age=timedelta()):
    job = Job(id=new_id(), kind="tonemap", options=TonemapOptions(), created_at=now() - age)
    return ledger.submit(Record(job=job, owner="", request_id="r", inputs=["file"]))


def pop(ledger):
    queue = ledger.queues["compact"]
    return ledger.redis.lmove(queue.key, queue.intermediate_queue_key).decode()


def test_a_ticket_starts_its_job_once(ledger):
    record = submit(ledger)
    assert ledger.claim(record.ticket).job.status == "running"
    assert ledger.claim(record.ticket) is None


def test_a_job_has_one_ending(ledger):
    canceled, failed = submit(ledger), submit(ledger)
    ledger.claim(canceled.ticket)
    assert ledger.cancel(canceled.job.id)
    assert not ledger.renew(canceled.job.id, 0.5)
    assert ledger.finish(canceled.ticket, FAILURE) is None
    assert ledger.finish(failed.ticket, FAILURE)
    assert ledger.cancel(failed.job.id) is None
    assert [ledger.get(r.job.id).job.status for r in (canceled, failed)] == ["canceled", "failed"]


def test_a_job_whose_worker_died_just_after_the_pop_returns_to_the_front(ledger, upkeep):
    lost, behind = submit(ledger), submit(ledger)
    ticket = pop(ledger)
    upkeep.recover_jobs()
    assert ledger.queues.waiting("compact") == [behind.job.id]
    upkeep.recover_jobs()
    assert ledger.queues.waiting("compact") == [lost.job.id, behind.job.id]
    assert ledger.claim(ticket) is None
    assert ledger.claim(pop(ledger)).job.attempts == 1


def test_two_processes_that_saw_the_same_loss_queue_the_job_once(ledger):
    submit(ledger)
    seen = ledger.claim(pop(ledger))
    assert ledger.recover(seen)
    assert ledger.recover(seen) is None
    assert ledger.queues.waiting("compact") == [seen.job.id]


def test_a_job_that_no_worker_ever_takes_fails(ledger, upkeep):
    old, recent = submit(ledger, timedelta(days=8)), submit(ledger, timedelta(days=6))
    upkeep.recover_jobs()
    assert "DODGEBURN_QUEUE_TIMEOUT" in ledger.get(old.job.id).job.error.detail
    assert ledger.queues.waiting("compact") == [recent.job.id]


def test_a_record_of_a_later_release_is_left_alone_and_holds_up_nothing(ledger, upkeep):
    later, lost = submit(ledger), submit(ledger)
    stored = later.model_dump_json().replace('"version":1', '"version":99')
    ledger.redis.set(f"dodgeburn:job:{later.job.id}", stored)
    pop(ledger), pop(ledger)
    upkeep.recover_jobs(), upkeep.recover_jobs()
    assert ledger.queues.waiting("compact") == [lost.job.id]
    assert ledger.redis.get(f"dodgeburn:job:{later.job.id}").decode() == stored
