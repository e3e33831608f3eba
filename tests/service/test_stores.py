"""Nobody's files are lost to another deployment, a full disk or a damaged record."""

import os
import shutil
import time

import pytest

from jobs.ledger import Ledger
from jobs.stores import open_store
from jobs.upkeep import Upkeep
from runtime.settings import Settings, SetupError
from tests.service.deployment import DODGEBURN, SMALL, Deployment, png, until
from tests.service.test_jobs import problem

BOB = {"Authorization": "Bearer bob"}


@pytest.fixture
def pair(tmp_path):
    """A deployment with a job that is a day old, and another Redis's URL."""
    with Deployment(tmp_path / "first") as first, Deployment(tmp_path / "second") as second:
        first.start_redis(), second.start_redis()
        first.start_api()
        job = first.submit()
        first.upload = first.settings["data_dir"] / "files" / f"{job['id']}.file"
        os.utime(first.upload, (time.time() - 86_400,) * 2)
        yield first, second


def upkeep(folder_of, redis_of):
    url = redis_of.redis_url if redis_of is not folder_of else None
    settings = Settings(data_dir=folder_of.settings["data_dir"], redis_url=url)
    return Upkeep(Ledger(settings), open_store(settings))


def test_a_process_on_another_redis_refuses_the_store_even_if_that_redis_comes_late(pair, deploy):
    first, second = pair
    stray = deploy(data_dir=first.settings["data_dir"], redis_url=second.redis_url)
    assert stray.start([*SMALL, "worker", "compact"]).wait(60) != 0
    assert stray.start([*DODGEBURN, "api"]).wait(60) != 0
    with Deployment(first.folder / "late") as late:
        api = stray.start_api(redis_url=late.redis_url, result_ttl=1)
        late.start_redis()
        assert api.wait(60) != 0
    assert stray.log.read_text().count("belongs to a deployment with another Redis") == 3
    assert first.upload.exists()


def test_an_unmarked_store_loses_no_file_whichever_redis_comes_first(pair):
    first, second = pair
    mark = first.settings["data_dir"] / "deployment.json"
    mark.unlink()
    for _ in range(2):
        upkeep(first, second).sweep()
    assert first.upload.exists()
    with pytest.raises(SetupError, match=str(mark)):
        upkeep(first, first).sweep()
    mark.unlink()
    orphan = shutil.copy2(first.upload, first.upload.with_stem("a" * 32))
    upkeep(first, first).sweep()
    assert (first.upload.exists(), orphan.exists()) == (True, False)


def test_a_private_redis_that_lost_its_data_still_owns_its_folder(pair):
    first, _ = pair
    before = upkeep(first, first).claim.verify()
    first.redis.flushall()
    assert upkeep(first, first).claim.verify() == before


def test_a_refused_start_does_not_keep_a_running_api_from_reclaiming_its_store(pair):
    first, second = pair
    (first.settings["data_dir"] / "deployment.json").unlink()
    running = upkeep(first, second).claim
    before = running.verify()
    second.redis.flushall()
    with pytest.raises(SetupError):
        upkeep(first, second).claim.verify()
    assert running.verify() == before == upkeep(first, second).claim.verify()


def test_one_keys_batch_is_slowed_before_it_takes_the_space_of_others(tiny_disk, deploy):
    service = deploy(data_dir=tiny_disk / "data", api_keys="alice,bob")
    service.start_redis()
    service.start_api()
    photo, options = png(size=200), {"path": "/inverse-tonemap", "format": "tiff"}
    answers = [service.post(photo, **options) for _ in range(12)]
    assert "results" in problem(answers[-1], 429) and "retry-after" in answers[-1].headers
    service.submit(photo, headers=BOB, **options)
    for answer in answers[:3]:
        service.client.delete(answer.headers["location"])
    service.submit(photo, **options)


def test_no_job_is_accepted_whose_results_would_not_fit(tiny_disk, deploy):
    service = deploy(data_dir=tiny_disk / "data", api_keys="alice,bob")
    service.start_redis()
    service.start_api()
    photo, options = png(size=350), {"path": "/inverse-tonemap", "format": "tiff", "stack": True}
    answers = [service.post(photo, **options) for _ in range(5)]
    assert [answer.status_code for answer in answers] == [202, 202, 202, 507, 507]
    assert "results" in problem(answers[-1], 507)
    problem(service.post(png().ljust(1_500_000)), 507)
    service.submit(photo, max_size=50, headers=BOB, **options)
    service.client.delete(answers[0].headers["location"])
    service.submit(photo, **options)
    assert len(service.files()) == 4


def test_a_result_whose_stack_does_not_fit_leaves_no_file(tiny_disk, deploy):
    service = deploy(data_dir=tiny_disk / "data")
    service.serve(small=True)
    job = service.submit(png().ljust(2_500_000), path="/inverse-tonemap", stack=True, quality=100)
    assert service.ended(job)["error"]["status"] == 507
    until(lambda: not service.files())


def test_a_record_that_cannot_be_read_is_explained_and_can_be_deleted_or_expires(deploy):
    service = deploy(api_keys="key,other", result_ttl=3, upload_timeout=0.5, lease=1)
    service.start_redis()
    service.start_api()
    deleted, left, good = service.submit(), service.submit(), service.submit()
    key = f"dodgeburn:job:{deleted['id']}"
    service.redis.set(key, service.redis.get(key)[:-20])
    url = f"/jobs/{deleted['id']}"
    for method in ("GET", "DELETE"):
        problem(service.client.request(method, url, headers={"Authorization": "Bearer other"}), 404)
    assert "record" in problem(service.client.get(url), 410)
    assert service.client.delete(url).status_code == 204
    assert f"{deleted['id']}.file" not in service.files()

    service.redis.set(f"dodgeburn:job:{left['id']}", b"\0" * 100)
    service.start_worker(small=True, result_ttl=600)
    assert service.ended(good)["status"] == "succeeded"
    assert [job["id"] for job in service.client.get("/jobs").json()["jobs"]] == [good["id"]]
    until(lambda: not service.redis.keys("dodgeburn:unfinished*") and len(service.files()) == 1)
    assert not service.redis.exists(f"dodgeburn:job:{left['id']}", "dodgeburn:promised")
