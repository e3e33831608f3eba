"""Many clients, bad uploads, killed processes and a restart of Redis: python -m benchmarks.soak

Exits with 1 if a job is lost, mixed up or wrongly ended, if memory grows, or if anything is left
once the jobs have expired.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
from redis import Redis
from tqdm import tqdm

from benchmarks.processes import environment_without_settings, free_port, stop, wait_for
from benchmarks.soak.clients import Client, make_order
from runtime.private_redis import server_command
from runtime.settings import MEGA, Settings, variable
from runtime.supervisor import python_module

RESULT_TTL = 30
WORKERS = 2
CHAOS_SHARE = 0.5  # the rest runs undisturbed, so that the workers' memory can be followed
GROWTH_MB = 32  # a worker swings by some 20 MB with the job in hand


class Cluster(ExitStack):
    """Redis, an API and the workers, on loopback and a folder of their own."""

    def __init__(self, folder: Path, log: Path) -> None:
        super().__init__()
        port = free_port()
        self._settings = Settings(data_dir=folder, redis_url=None)
        chosen = {"data_dir": folder, "port": port, "result_ttl": RESULT_TTL, "workers": WORKERS}
        chosen["upload_timeout"] = RESULT_TTL / 2  # the sweep spares files for twice this
        self._env = environment_without_settings()
        self._env |= {variable(name): str(value) for name, value in chosen.items()}
        self._log = self.enter_context(log.open("wb"))
        self.http = httpx.Client(
            base_url=f"http://127.0.0.1:{port}",
            timeout=60,
            limits=httpx.Limits(keepalive_expiry=2),
            trust_env=False,
        )

    def start(self) -> None:
        self._redis = self._run(server_command(self._settings))
        self._api = self._run(python_module("cli", "api"))
        self._supervisors = [self._run(python_module("cli", "worker")) for _ in range(WORKERS)]
        self.callback(lambda: stop(*self._supervisors, self._api, self._redis))
        if not wait_for(lambda: self.http.get("/ready").json().get("workers") == WORKERS, 180):
            sys.exit(f"The service did not start; see {self._log.name}.")

    def workers(self) -> list[psutil.Process]:
        return [
            child
            for supervisor in self._supervisors
            for child in psutil.Process(supervisor.pid).children()
            if child.status() != psutil.STATUS_ZOMBIE and "compact" in child.cmdline()
        ]

    def restart_redis(self) -> None:
        stop(self._redis)
        time.sleep(3)
        self._redis = self._run(server_command(self._settings))

    def kill_api(self) -> None:
        self._api.kill()
        self._api.wait()
        self._api = self._run(python_module("cli", "api"))

    def memory(self) -> dict[str, float]:
        processes = {"api": psutil.Process(self._api.pid), "redis": psutil.Process(self._redis.pid)}
        processes |= {f"worker {n}": worker for n, worker in enumerate(self.workers(), start=1)}
        return {name: process.memory_info().rss / MEGA for name, process in processes.items()}

    def leftovers(self) -> int:
        """Files, and keys of jobs that would never expire."""
        with Redis.from_url(self._settings.redis_address) as redis:
            keys = [
                *redis.scan_iter("dodgeburn:job:*"),
                *redis.scan_iter("dodgeburn:idempotency:*"),
                *redis.scan_iter("dodgeburn:holdings:*"),
                *redis.scan_iter("dodgeburn:promised"),
                *(key for key in redis.scan_iter("rq:job:*") if redis.ttl(key) == -1),
            ]
        return len(keys) + len(list((self._settings.data_dir / "files").iterdir()))

    def _run(self, command: list[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, env=self._env, stdout=self._log, stderr=self._log)


def soak(cluster: Cluster, jobs: int, clients: int, kills: int, seed: int) -> bool:
    chance = random.Random(seed)
    restart_at, kill_api_at, *kill_at = chance.sample(range(1, int(jobs * CHAOS_SHARE)), kills + 2)
    sample_at = [jobs * tenths // 10 for tenths in (7, 8, 9, 10)]
    orders = [make_order(number, seed) for number in range(jobs)]
    outcomes: Counter[str] = Counter()
    memory = []
    started = time.monotonic()
    with ThreadPoolExecutor(clients) as pool:
        pending = [pool.submit(Client(cluster.http).outcome, order) for order in orders]
        for done, future in enumerate(tqdm(as_completed(pending), total=jobs, disable=None), 1):
            outcomes[future.result()] += 1
            if done == restart_at:
                cluster.restart_redis()
            if done == kill_api_at:
                cluster.kill_api()
            if done in kill_at:
                time.sleep(chance.random() / 2)  # anywhere in a job, not just after one
                wait_for(cluster.workers, 30)
                chance.choice(cluster.workers()).kill()
            if done in sample_at:
                memory.append(cluster.memory())
    print(f"{jobs} jobs, {clients} clients, {kills} kills, {time.monotonic() - started:.0f} s")
    for outcome, count in outcomes.most_common():
        print(f"{count:6} {outcome}")
    print(f"{'MB after job':14}", *(f"{count:7}" for count in sample_at))
    for name in memory[0]:
        print(f"{name:14}", *(f"{sample[name]:7.1f}" for sample in memory))
    flat = all(memory[-1][name] - first < GROWTH_MB for name, first in memory[0].items())
    clean = wait_for(lambda: not cluster.leftovers(), 4 * RESULT_TTL)
    print(f"{cluster.leftovers()} files and job keys are left after expiry")
    return flat and clean and not any(outcome.isupper() for outcome in outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--kills", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log", type=Path, default=Path("runs/soak.log"))
    arguments = parser.parse_args()
    arguments.log.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), arguments.log) as cluster:
        cluster.start()
        passed = soak(cluster, arguments.jobs, arguments.clients, arguments.kills, arguments.seed)
    print("passed" if passed else f"FAILED; see {arguments.log}")
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
