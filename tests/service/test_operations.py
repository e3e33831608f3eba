"""Readiness, models, metrics, logs, and several of each process."""

import pickle
import sys
import zlib

from prometheus_client.parser import text_string_to_metric_families

from tests.service.deployment import DODGEBURN, Deployment, png, until
from tests.service.test_jobs import WAIT_FOR_IMAGE, problem


def metrics(service):
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_readiness_models_and_metrics_follow_the_workers(deploy):
    service = deploy()
    service.start_redis()
    service.start_api()
    assert "No worker" in problem(service.client.get("/ready"), 503)
    jobs = [service.submit(), service.submit(layer="damaged")]
    waiting = metrics(service)
    assert waiting["dodgeburn_queue_depth", "compact"] == 2
    assert waiting["dodgeburn_queue_age_seconds", "compact"] > 0

    worker = service.start_worker(small=True)
    service.ended(jobs[1])
    done = metrics(service)
    assert done["dodgeburn_queue_depth", "compact"] == 0
    assert done["dodgeburn_jobs_total", "tonemap", "succeeded"] == 1
    assert done["dodgeburn_failures_total", "422", "tonemap"] == 1
    assert done["dodgeburn_stage_seconds_sum", "tonemap", "model"] == 0.02
    assert done["dodgeburn_stage_seconds_bucket", "tonemap", "0.01", "model"] == 0
    assert done["dodgeburn_stage_seconds_bucket", "tonemap", "+Inf", "model"] == 1
    assert service.client.get("/models").json()["models"] == [
        {"name": "compact", "version": "small", "workers": 1, "devices": ["cpu"]}
    ]

    health_check = [sys.executable, "-m", "worker.health"]
    assert service.start(health_check).wait(60) == 0
    worker.terminate()
    assert worker.wait(30) == 0
    assert service.start(health_check).wait(60) == 1
    problem(service.client.get("/ready"), 503)


def test_sd15_has_a_queue_and_workers_of_its_own(deploy):
    service = deploy()
    service.start_redis()
    service.start_api()
    assert service.start([*DODGEBURN, "worker", "--model", "sd15"]).wait(60) == 2
    assert "DODGEBURN_SD15_SOURCE" in service.log.read_text()
    worker = service.start_worker("sd15", small=True)
    compact = service.submit()
    assert service.ended(service.submit(model="sd15"))["status"] == "succeeded"
    assert service.poll(compact)["status"] == "queued"
    worker.kill()
    until(lambda: not service.warm_workers(), 10)
    assert "No worker holds" in problem(service.post(model="sd15"), 422)


def test_any_api_answers_for_any_worker(small, tmp_path):
    with Deployment(tmp_path, data_dir=small.settings["data_dir"]) as second:
        api = second.start_api()
        worker = second.start_worker(small=True)
        both = [small.running(small.submit(layer="slow:60")) for _ in range(2)]
        assert [second.poll(job)["status"] for job in both] == ["running", "running"]
        for job in both:
            second.client.delete(f"/jobs/{job['id']}")
        assert second.post(png(4), headers=WAIT_FOR_IMAGE).content == png(4)
        for process in (worker, api):
            process.terminate()
            assert process.wait(30) == 0


def test_one_request_id_ties_the_logs_of_api_and_worker_together(small):
    answer = small.post(headers={"X-Request-Id": "trace-17"})
    assert answer.headers["x-request-id"] == "trace-17"

    def traced():
        return [entry for entry in small.log_entries() if entry.get("request_id") == "trace-17"]

    until(lambda: len(traced()) == 2)
    assert {entry["message"] for entry in traced()} == {"request", "job succeeded"}
    assert {entry["job_id"] for entry in traced()} == {answer.json()["id"]}
    small.client.get("/line%0Abreak")
    until(lambda: any(entry.get("path") == "/line\nbreak" for entry in small.log_entries()))


def test_a_worker_neither_unpickles_nor_calls_what_redis_names(small, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return (tmp_path / "made").mkdir, ()

    named = f'["os.mkdir", null, ["{tmp_path}/made"], {{}}]'.encode()
    running = small.running(small.submit(layer="slow:60"))
    jobs = [small.submit(), small.submit()]
    tickets = small.redis.lrange("rq:queue:dodgeburn-compact", 0, -1)
    for ticket, data in zip(tickets, (pickle.dumps(MakesFolder()), named), strict=True):
        assert small.redis.hset(b"rq:job:" + ticket, "data", zlib.compress(data)) == 0
    small.client.delete(f"/jobs/{running['id']}")
    assert [small.ended(job)["status"] for job in jobs] == ["succeeded", "succeeded"]
    assert not (tmp_path / "made").exists()
