"""`dodgeburn serve` as users run it, with the bundled models."""

import io

import numpy as np
import pytest
from PIL import Image

from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_hdr
from tests.service.deployment import DODGEBURN, Deployment, png
from tests.service.test_jobs import WAIT_FOR_IMAGE, problem


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("real")) as deployment:
        deployment.serve()
        yield deployment


@pytest.fixture(scope="module")
def exr():
    ramp = np.geomspace(0.002, 200, 96, dtype=np.float32)
    light = Raster.of(np.tile(ramp[None, :, None], (64, 1, 3)))
    return write_hdr(light, "exr", Picture(light=light)).data


def test_an_exr_comes_back_as_a_jpeg_that_keeps_its_order_of_tones(service, exr):
    answer = service.client.post("/tonemap", files={"file": exr}, headers=WAIT_FOR_IMAGE)
    picture = Image.open(io.BytesIO(answer.content))
    assert (picture.format, picture.size) == ("JPEG", (96, 64))
    dark, middle, bright = np.asarray(picture.convert("L"))[32, [4, 48, 92]]
    assert dark < middle < bright
    result = service.client.get(answer.headers["location"]).json()["result"]
    models = service.client.get("/models").json()["models"]
    assert result["model_version"] in {model["version"] for model in models}
    assert (result["encoding"]["transfer"], len(models)) == ("srgb", 2)


def test_a_photo_comes_back_as_linear_light_with_its_stack(service):
    job = service.ended(service.submit(png(118, size=64), path="/inverse-tonemap", stack=True))
    result = job["result"]
    light, darker, brighter = (
        read(service.client.get(image["url"]).content).light.array().mean()
        for image in (result, *result["stack"])
    )
    assert light == pytest.approx(0.18, rel=0.25)
    assert darker < light < brighter
    assert result["encoding"]["transfer"] == "linear"


def test_a_cut_off_file_is_a_clear_error_and_the_worker_lives_on(service, exr):
    worker = service.child("worker")
    assert "damaged" in problem(service.post(exr[:-200], headers=WAIT_FOR_IMAGE), 422)
    assert service.post(exr, headers=WAIT_FOR_IMAGE).status_code == 200
    assert service.child("worker") == worker


def test_an_hdr_image_is_sent_to_the_other_job_at_once(service, exr):
    assert "/tonemap" in problem(service.post(exr, path="/inverse-tonemap"), 422)


def test_a_worker_whose_named_device_fails_stops_and_says_why(deploy):
    service = deploy(device="cuda:99")
    assert service.start([*DODGEBURN, "worker"]).wait(120) == 1
    assert "do not run on cuda:99" in service.log.read_text()


def test_a_worker_without_its_weights_stops_and_says_why(deploy, tmp_path):
    service = deploy()
    worker = service.start([*DODGEBURN, "worker", "--model", "sd15", "--source", str(tmp_path)])
    assert worker.wait(120) == 1
    errors = [entry["message"] for entry in service.log_entries() if entry["level"] == "error"]
    assert str(tmp_path) in errors[0]
