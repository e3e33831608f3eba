"""Several workers under one `serve`."""

import pytest

from runtime import machine
from runtime.machine import suitable_workers
from tests.service.deployment import until

GB = 1 << 30


@pytest.mark.parametrize(
    ("cores", "gigabytes", "workers"),
    [(0.5, 64, 1), (1, 64, 1), (2, 4, 1), (2, 8, 2), (8, 8, 2), (8, 32, 4), (128, 512, 8)],
)
def test_the_default_suits_the_cores_and_the_memory(cores, gigabytes, workers):
    assert suitable_workers(cores, gigabytes * GB) == workers


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": GB, "cpu.max": "50000 100000"}),
        (  # a systemd unit in a slice
            "0::/a.slice/b.service",
            {
                "a.slice/memory.max": GB,
                "a.slice/cpu.max": "max 100000",
                "a.slice/b.service/memory.max": "max",
                "a.slice/b.service/cpu.max": "50000 100000",
            },
        ),
        (  # Docker on version 1 names the host's path, and mounts that as the root
            "4:memory:/docker/1f\n2:cpu,cpuacct:/docker/1f\n0::/",
            {
                "memory/memory.limit_in_bytes": GB,
                "cpu/cpu.cfs_quota_us": 50000,
                "cpu/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_the_limits_of_a_container_or_a_unit_count(membership, files, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "cgroup")
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert (machine.usable_cores(), machine.usable_memory()) == (0.5, GB)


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
        assert service.ended(service.submit())["status"] == "succeeded"
    assert by_spare() == 0

    both = [service.running(service.submit(layer=f"slow:{seconds}")) for seconds in (3, 4)]
    assert [service.poll(job)["status"] for job in both] == ["running", "running"]
    queued = service.submit()
    serve.terminate()
    assert service.ended(both[1])["status"] == "succeeded"
    assert service.ended(queued)["status"] == "queued"
    assert (serve.wait(30), by_spare()) == (0, 1)
