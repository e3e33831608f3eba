"""Makes stored/. It runs only in a checkout of commit d924c5d: python record.py FOLDER"""

import base64
import json
import lzma
import shutil
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch

from models.inverse.network import Architecture, StackNetwork
from models.tonemap.compact.network import DualControlNetwork, Shape
from models.tonemap.sd15.networks import Networks
from models.weights import save_weights
from tests.models.sd15.reference import TINY
from tests.page import images
from tests.service.deployment import Deployment, png, until

READS = {
    b"string": ("SET", lambda redis, key: [redis.get(key)]),
    b"list": ("RPUSH", lambda redis, key: redis.lrange(key, 0, -1)),
    b"set": ("SADD", lambda redis, key: sorted(redis.smembers(key))),
    b"hash": ("HSET", lambda redis, key: [x for pair in redis.hgetall(key).items() for x in pair]),
    b"zset": (
        "ZADD",
        lambda redis, key: [
            x
            for member, score in redis.zrange(key, 0, -1, withscores=True)
            for x in (str(score).encode(), member)
        ],
    ),
}


def record_jobs(out, scratch):
    century = 100 * 365 * 86_400
    with Deployment(scratch, api_keys="sesame", result_ttl=century) as service:
        service.start_redis()
        service.start_api()
        worker = service.start_worker()
        jobs = {
            "tonemap": service.submit(png(90), format="png", headers={"Idempotency-Key": "one"}),
            "stack": service.submit(images.jpeg(), "/inverse-tonemap", stack=True, max_size=16),
            "failed": service.submit(png(), layer="absent"),
        }
        jobs = {name: service.ended(job) for name, job in jobs.items()}
        worker.terminate()
        worker.wait()
        until(lambda: not service.warm_workers())
        files = {"file": ("a.png", png(60)), "nir": ("b.png", png(200))}
        jobs["queued"] = service.client.post("/tonemap?format=png", files=files).json()
        commands = []
        for key in sorted(service.redis.keys()):
            if b"worker" not in key:
                command, values = READS[service.redis.type(key)]
                encoded = [base64.b64encode(x).decode() for x in values(service.redis, key)]
                commands.append([command, key.decode(), *encoded])
        shutil.copytree(scratch / "data" / "files", out / "files")
    (out / "upload.png").write_bytes(png(90))
    (out / "jobs.json").write_text(json.dumps(jobs, indent=1) + "\n")
    (out / "redis.json").write_text(json.dumps(commands, indent=1) + "\n")


def record_weights(out, scratch):
    shape, architecture = Shape(widths=(4, 8)), Architecture(width=4, reader_width=4)
    for name, network, config in (
        ("compact", DualControlNetwork(shape), shape),
        ("inverse", StackNetwork(architecture), architecture),
        ("sd15", Networks(TINY), TINY),
    ):
        # Each tensor repeats a few values of its own, so that megabytes pack to kilobytes.
        for tensor in network.state_dict().values():
            pattern = 0.02 * torch.randn(7)
            tensor.copy_(pattern[torch.arange(tensor.numel()) % 7].view_as(tensor))
        save_weights(network, scratch / name, asdict(config))
        (out / f"{name}.safetensors.xz").write_bytes(lzma.compress((scratch / name).read_bytes()))


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        record_jobs(Path(sys.argv[1]), Path(scratch))
        record_weights(Path(sys.argv[1]), Path(scratch))
