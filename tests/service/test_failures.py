"""An accepted job always ends, whatever happens to the processes around it."""

import shutil
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from runtime.private_redis import server_command
from runtime.settings import Settings, SetupError
from tests.service.deployment import DODGEBURN, SMALL, png, until
from tests.service.test_jobs import problem


def gone(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


def test_a_killed_worker_is_replaced_and_its_job_finishes(deploy):
    service = deploy(lease=1)
    service.serve(small=True)
    job = service.running(service.submit(png(3), layer="slow:1"))
    service.child("worker").kill()
    job = service.ended(job)
    assert (job["status"], job["attempts"]) == ("succeeded", 2)
    assert service.client.get(job["result"]["url"]).content == png(3)


def test_a_frozen_worker_is_replaced_and_its_job_finishes(deploy):
    service = deploy(lease=1)
    service.serve(small=True)
    job, frozen = service.running(service.submit(layer="slow:2")), service.child("worker")
    frozen.suspend()
    job = service.ended(job)
    assert (job["status"], job["attempts"], gone(frozen)) == ("succeeded", 2, True)


@pytest.mark.parametrize("act", ["crash", "hold-gil:600"])
def test_a_job_that_crashes_or_hangs_workers_fails_and_the_queue_moves_on(deploy, act):
    service = deploy(lease=1, stall_timeout=1, max_attempts=2)
    service.serve(small=True)
    poison, next_job = service.submit(layer=act), service.submit()
    poison = service.ended(poison)
    assert (poison["status"], poison["attempts"]) == ("failed", 2)
    assert "DODGEBURN_MAX_ATTEMPTS" in poison["error"]["detail"]
    assert service.ended(next_job)["status"] == "succeeded"


def test_slow_jobs_are_not_mistaken_for_lost_ones(deploy):
    service = deploy(lease=0.5, stall_timeout=3)
    service.serve(small=True)
    steady = service.ended(service.submit(layer="slow:3.5"))
    assert (steady["status"], steady["attempts"]) == ("succeeded", 1)
    # With the GIL held the lease lapses and the job is queued again, but the work still counts.
    starved = service.ended(service.submit(png(5), layer="hold-gil:2"))
    assert (starved["status"], starved["attempts"]) == ("succeeded", 1)
    assert service.client.get(starved["result"]["url"]).content == png(5)
    assert service.ended(service.submit())["status"] == "succeeded"


def test_a_worker_whose_device_is_spoiled_is_replaced_before_the_next_job(deploy):
    service = deploy()
    service.serve(small=True)
    spoiler, next_job = service.submit(layer="spoil"), service.submit()
    assert service.ended(spoiler)["status"] == "failed"
    assert service.ended(next_job)["status"] == "succeeded"


def test_sigterm_drains_and_a_restart_keeps_jobs_and_results(deploy):
    service = deploy()
    serve = service.serve(small=True)
    family = psutil.Process(serve.pid).children()
    finished = service.ended(service.submit(png(1)))
    running = service.running(service.submit(png(2), layer="slow:2"))
    queued = service.submit(png(3))
    with ThreadPoolExecutor() as pool:
        waits = [pool.submit(service.ended, job) for job in (running, queued)]
        serve.terminate()
        assert [wait.result()["status"] for wait in waits] == ["succeeded", "queued"]
    assert serve.wait(30) == 0
    assert all(map(gone, family))
    stops = [entry["child"] for entry in service.log_entries() if entry["message"] == "stopped"]
    assert stops == ["worker", "api", "redis"]

    service.serve(small=True)
    for shade, job in enumerate((finished, running, queued), start=1):
        job = service.ended(job)
        assert job["attempts"] == 1
        assert service.client.get(job["result"]["url"]).content == png(shade)


def test_a_second_signal_stops_at_once(deploy):
    service = deploy()
    serve = service.serve(small=True)
    service.running(service.submit(layer="slow:600"))
    serve.send_signal(signal.SIGINT)
    until(lambda: "second signal" in service.log.read_text())
    serve.send_signal(signal.SIGINT)
    assert serve.wait(30) == 0


def test_an_operators_stop_is_not_a_crash_even_if_it_takes_redis_at_once(deploy):
    service = deploy(lease=1, max_attempts=1, drain_timeout=2)
    serve = service.serve(small=True)
    job = service.running(service.submit(layer="slow:600"))
    for member in (serve, service.child("worker"), service.child("redis")):  # as systemd does
        member.terminate()
    serve.wait(30)
    service.serve(small=True)
    until(lambda: service.poll(job)["attempts"] == 2)
    service.child("worker").kill()
    assert "each of 1 attempts" in service.ended(job)["error"]["detail"]
    until(lambda: not service.files())


@pytest.mark.parametrize("overwritten", [0, 150])
def test_after_a_power_cut_serve_recovers_what_is_whole_and_keeps_a_copy(deploy, overwritten):
    service = deploy()
    serve = service.serve(small=True)
    job = service.ended(service.submit(png(4)))
    service.redis.pipeline().set("last", "x" * 200).execute()
    serve.terminate()
    serve.wait(30)
    (journal,) = service.settings["data_dir"].glob("redis/**/*.aof")
    damaged = journal.read_bytes()[: -overwritten or None] + bytes(4096)
    journal.write_bytes(damaged)
    service.serve(small=True)
    assert service.client.get(job["result"]["url"]).content == png(4)
    (copy,) = [entry["copy"] for entry in service.log_entries() if "copy" in entry]
    assert next(Path(copy).rglob(journal.name)).read_bytes() == damaged


def test_a_killed_serve_leaves_no_orphan_and_loses_no_job(deploy):
    service = deploy(lease=1)
    serve = service.serve(small=True)
    family = psutil.Process(serve.pid).children()
    job = service.running(service.submit(layer="slow:3"))
    serve.kill()
    until(lambda: all(map(gone, family)))
    service.serve(small=True)
    assert service.ended(job)["status"] == "succeeded"


def test_serve_takes_over_from_a_redis_left_behind_even_in_a_deep_folder(deploy, tmp_path):
    service = deploy(data_dir=tmp_path / ("deep folder " * 9))
    orphan = service.start_redis()
    service.redis.set("kept", "yes")
    service.serve(small=True)
    assert orphan.wait(10) == 0
    assert service.redis.get("kept") == b"yes"


def test_serve_says_what_keeps_it_from_starting(deploy, small, tmp_path):
    service = deploy()
    serve = [*SMALL, "serve", "compact"]
    same_folder = service.start(serve, data_dir=small.settings["data_dir"])
    assert service.start(serve, port=small.settings["port"]).wait(60) != 0
    assert "Try another --port" in service.log.read_text()
    assert service.start([*DODGEBURN, "serve"], max_queue="many").wait(60) != 0
    assert "DODGEBURN_MAX_QUEUE" in service.log.read_text()
    assert same_folder.wait(60) != 0
    assert "Another `dodgeburn serve`" in service.log.read_text()
    assert small.warm_workers() == 1


def test_serve_without_a_redis_server_says_how_to_install_one(monkeypatch, tmp_path):
    (tmp_path / "brew").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bin/python"))
    with pytest.raises(SetupError, match="brew install redis"):
        server_command(Settings(data_dir=tmp_path))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/valkey-server").touch(0o755)
    assert str(tmp_path / "bin/valkey-server") in server_command(Settings(data_dir=tmp_path))


def test_without_redis_the_api_says_503_and_recovers_by_itself(deploy):
    service = deploy(lease=2)
    redis = service.start_redis()
    service.start_api()
    service.start_worker(small=True)
    running = service.running(service.submit(png(1), layer="slow:1"))
    queued = service.submit(png(2))
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(service.ended, queued)
        time.sleep(0.3)
        redis.terminate()
        redis.wait()
        refused = service.post()
        assert "Redis" in problem(refused, 503)
        assert refused.headers["retry-after"]
        problem(service.client.get("/ready"), 503)
        assert service.client.get("/health").status_code == 200
        time.sleep(2.5)
        service.start_redis()
        assert waiting.result()["status"] == "succeeded"
    assert service.ended(running)["attempts"] == 1
    assert service.ended(service.submit())["status"] == "succeeded"
    until(lambda: len(service.files()) == 3 and service.warm_workers())


def test_a_redis_that_is_out_of_memory_accepts_nothing(deploy):
    service = deploy()
    service.serve(small=True)
    service.redis.config_set("maxmemory", 1)
    problem(service.post(), 503)
    service.redis.config_set("maxmemory", 0)
    assert service.ended(service.submit())["status"] == "succeeded"
    assert len(list(service.redis.scan_iter("dodgeburn:job:*"))) == 1


def test_on_a_full_disk_the_api_says_507_and_recovers_by_itself(tiny_disk, deploy):
    service = deploy(data_dir=tiny_disk / "data", min_free_mb=0)
    service.serve(small=True)
    too_much = png() + bytes(9_000_000)
    assert "full" in problem(service.post(too_much), 507)
    assert "full" in problem(service.post(iter([too_much])), 507)
    large_result = service.ended(service.submit(png() + bytes(1_000_000), steps=20))
    assert (large_result["status"], large_result["error"]["status"]) == ("failed", 507)
    until(lambda: not service.files())
    (tiny_disk / "filler").write_bytes(bytes(shutil.disk_usage(tiny_disk).free))
    problem(service.post(), 507)
    (tiny_disk / "filler").unlink()
    job = until(lambda: (answer := service.post()).is_success and answer.json())
    assert service.ended(job)["status"] == "succeeded"


def test_uploads_are_refused_before_the_disk_is_quite_full(deploy):
    service = deploy(min_free_mb=1e12)
    service.start_redis()
    service.start_api()
    assert "DODGEBURN_MIN_FREE_MB" in problem(service.post(), 507)


def test_expired_jobs_leave_nothing_on_disk_or_in_redis(deploy):
    service = deploy(result_ttl=1, upload_timeout=0.5)
    service.serve(small=True)
    service.ended(service.submit())
    until(lambda: not service.files() and not service.redis.keys("*job*"))
    idle = set(service.redis.keys())
    folder = service.settings["data_dir"] / "files"
    (folder / f"{'a' * 32}.draft").write_bytes(b"left by a killed API")
    (folder / "notes.txt").write_bytes(b"not the service's")
    running = service.running(service.submit(layer="slow:30"))
    canceled = service.submit()
    jobs = [service.submit(headers={"Idempotency-Key": "k"}), service.submit(layer="damaged")]
    for job in (canceled, running):
        service.client.delete(f"/jobs/{job['id']}")
    assert [service.ended(job)["status"] for job in jobs] == ["succeeded", "failed"]
    until(lambda: service.files() == ["notes.txt"] and set(service.redis.keys()) <= idle, 20)
    problem(service.client.get(f"/jobs/{jobs[0]['id']}"), 404)
