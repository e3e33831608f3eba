"""Several workers under one `serve`."""

import pytest

from runtime.machine import suitable_workers
from tests.service.deployment import until

GB = 1 << 30


@pytest.mark.parametrize(
    ("cores", "gigabytes", "workers"),
    [(0.5, 64, 1), (1, 64, 1), (2, 4, 1), (2, 8, 2), (8, 8, 2), (8, 32, 4), (128, 512, 8)],
)
def test_the_default_suits_the_cores_and_the_memory(cores, gigabytes, workers):
    assert suitable_workers(cores, gigabytes * GB) == workers


def test_workers_run_at_once_stop_together_and_leave_lone_jobs_to_the_first(deploy):
    service = deploy(workers=2)
    serve = service.serve(small=True)
    until(lambda: service.warm_workers() == 2)
    spare = service.child("worker").pid

    def by_spare():
        done = [x["pid"] for x in service.log_entries() if x["message"] == "job succeeded"]
        return done.count(spare)

    for _ in range(4):
        until(lambda: service.redis.info("clients")["blocked_clients"] == 2)
        assert service.ended(service.submit())["result"]["seconds"]["model"] == 0.02
    assert by_spare() == 0

    both = [service.running(service.submit(layer=f"slow:{seconds}")) for seconds in (3, 4)]
    assert [service.poll(job)["status"] for job in both] == ["running", "running"]
    queued = service.submit()
    serve.terminate()
    assert service.ended(both[1])["result"]["seconds"]["model"] == 0.04  # on half the cores
    assert service.ended(queued)["status"] == "queued"
    assert (serve.wait(30), by_spare()) == (0, 1)
