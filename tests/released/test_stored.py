"""What commit d924c5d stored must open in every later one. Never edit stored/."""

import base64
import json
import lzma
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from imaging.reading import read
from models.inverse import InverseToneMapper
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.mapper import ToneMapper
from pipeline.core import Pipeline
from pipeline.inputs import InputFile
from pipeline.kinds import InverseOptions, TonemapOptions
from tests.page import images
from tests.service.deployment import Deployment, png

STORED = Path(__file__).with_name("stored")
JOBS = json.loads((STORED / "jobs.json").read_text())
CENTURY = 100 * 365 * 86_400


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.copytree(STORED / "files", folder / "data" / "files")
    with Deployment(folder, api_keys="sesame", queue_timeout=CENTURY) as service:
        service.start_redis()
        for command, key, *values in json.loads((STORED / "redis.json").read_text()):
            service.redis.execute_command(command, key, *map(base64.b64decode, values))
        service.start_api()
        yield service


def holds(now, then):
    """Whether every field of `then` is in `now`, unchanged."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then, strict=True))
    return now == then


@pytest.mark.parametrize("name", ["tonemap", "stack", "failed"])
def test_an_ended_job_reads_as_it_did(service, name):
    assert holds(service.poll(JOBS[name]), JOBS[name])


def test_its_jobs_are_listed(service):
    listed = service.client.get("/jobs").json()["jobs"]
    assert {job["id"] for job in listed} == {job["id"] for job in JOBS.values()}


def test_results_and_their_stack_download_whole(service):
    stack = JOBS["stack"]["result"]
    files = [JOBS["tonemap"]["result"], stack, *stack["stack"]]
    assert len(files) == 4
    for file in files:
        _, _, job_id, *_, name = file["url"].split("/")
        (stored,) = (STORED / "files").glob(f"{job_id}-*.{name}")
        assert service.client.get(file["url"]).content == stored.read_bytes()


def test_an_idempotency_key_still_names_its_job(service):
    upload, key = (STORED / "upload.png").read_bytes(), {"Idempotency-Key": "one"}
    assert service.submit(upload, format="png", headers=key)["id"] == JOBS["tonemap"]["id"]
    assert service.post(upload, format="jpeg", headers=key).status_code == 422


def test_a_queued_job_runs_with_its_near_infrared(service, pipeline):
    assert holds(service.poll(JOBS["queued"]), JOBS["queued"])
    files = STORED / "files"
    inputs = [
        InputFile(x.read_bytes(), x.suffix[1:]) for x in files.glob(JOBS["queued"]["id"] + ".*")
    ]
    assert {file.field for file in inputs} == {"file", "nir"}
    service.start_worker()
    served = service.client.get(service.ended(JOBS["queued"])["result"]["url"]).content
    expected = pipeline.run(inputs, TonemapOptions(format="png")).data
    np.testing.assert_allclose(*(read(x).light.array() for x in (served, expected)), atol=0.005)


def unpacked(name, folder):
    path = folder / f"{name}.safetensors"
    path.write_bytes(lzma.decompress((STORED / f"{path.name}.xz").read_bytes()))
    return path


def assert_holds_weights(network, path):
    loaded = network.state_dict()
    for name, tensor in load_file(path).items():
        assert torch.equal(loaded[name].cpu().float(), tensor), name


def test_narrow_weights_of_the_bundled_models_load_whole_and_run(tmp_path):
    compact, inverse = unpacked("compact", tmp_path), unpacked("inverse", tmp_path)
    cpu = torch.device("cpu")
    pipeline = Pipeline(
        ToneMapper(CompactBackbone(cpu, compact)), InverseToneMapper.load(cpu, inverse)
    )
    assert_holds_weights(pipeline.tone_mapper.backbone.network, compact)
    assert_holds_weights(pipeline.inverse.network, inverse)
    for options in (TonemapOptions(), InverseOptions(stack=True), InverseOptions(format="png")):
        assert 0.01 < read(pipeline.run(images.jpeg(), options).data).light.array().mean() < 4


def test_an_imported_sd15_loads_whole_and_runs(tmp_path):
    path = unpacked("sd15", tmp_path)
    pipeline = Pipeline.load("sd15", str(tmp_path), device="cpu")
    assert_holds_weights(pipeline.tone_mapper.backbone.networks, path)
    result = pipeline.run(png(), TonemapOptions(model="sd15", steps=1))
    assert read(result.data).light.size == (8, 8)
