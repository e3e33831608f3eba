"""Kept uploads, brackets, and jobs that take another's upload."""

import pytest

from tests.service.deployment import Deployment, png, until
from tests.service.test_jobs import WAIT_FOR_IMAGE, problem

BOB = {"Authorization": "Bearer bob-key"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    with Deployment(folder, api_keys="alice-key,bob-key", max_kept_mb=3, max_upload_mb=4) as made:
        made.serve(small=True)
        yield made


def frames(*shades, size=0):
    return [("file", (f"{shade}.png", png(shade).ljust(size))) for shade in shades]


def rendered(service, source, path="/tonemap", **options):
    return service.post(b"", path, WAIT_FOR_IMAGE, source=source["id"], **options)


def test_a_source_gives_each_kind_the_files_that_it_takes_in_order(service):
    parts = [*frames(3, 1, 2), ("nir", ("ir.png", png(9)))]
    kept = service.client.post("/tonemap", files=parts, data={"keep": "true"}).json()
    assert service.ended(kept)["kept"]
    assert rendered(service, kept, steps=2).content == png(3) * 2 + png(1) + png(2) + png(9)
    assert rendered(service, kept, "/inverse-tonemap").content == png(3) + png(1) + png(2)
    form = {"source": (None, kept["id"]), "file": ("", b"")}  # as a browser sends it
    again = service.client.post("/tonemap", files=form).json()
    assert (again["filename"], again["kept"]) == ("3.png", False)


def test_the_pipeline_can_tell_when_it_has_a_kept_file_again(service):
    def identity(job):
        return service.ended(job)["result"]["look"]

    first, other = service.submit(keep=True), service.submit(keep=True)
    assert identity(service.submit(b"", source=first["id"])) == identity(first) != identity(other)
    assert identity(service.submit()) is None


def test_a_source_must_be_kept_the_callers_own_and_alone(service):
    kept, unkept = service.submit(keep=True), service.submit()
    problem(service.post(b"", headers=BOB, source=kept["id"]), 404)
    assert "keep=true" in problem(rendered(service, unkept), 409)
    assert "no file" in problem(service.post(png(), source=kept["id"]), 422)
    assert "reference" in problem(rendered(service, kept, reference=2), 422)
    service.client.delete(f"/jobs/{service.ended(kept)['id']}")
    problem(rendered(service, kept), 404)


def test_deleting_a_source_harms_neither_its_accepted_jobs_nor_their_keys(service):
    kept = service.running(service.submit(png(5), keep=True, layer="slow:60"))
    blocker = service.submit(layer="slow:60")
    url, key = f"/jobs/{kept['id']}", {"Idempotency-Key": "sourced"}
    assert service.client.delete(url).json()["status"] == "canceled"
    job = service.submit(b"", source=kept["id"], headers=key)
    assert service.client.delete(url).status_code == 204
    assert not [name for name in service.files() if name.startswith(kept["id"])]
    service.client.delete(f"/jobs/{blocker['id']}")
    assert service.client.get(service.ended(job)["result"]["url"]).content == png(5)
    assert service.submit(b"", source=kept["id"], headers=key)["id"] == job["id"]
    until(lambda: f"{job['id']}.file" not in service.files())


def test_kept_bytes_are_limited_for_each_key(service):
    large = png().ljust(2_000_000)
    kept = service.submit(large, keep=True, headers=BOB)
    assert "MAX_KEPT_MB" in problem(service.post(large, headers=BOB, keep=True), 429)
    assert "MAX_KEPT_MB" in problem(service.post(large.ljust(3_000_001), keep=True), 413)
    service.submit(large, headers=BOB)
    own = service.ended(service.submit(large, keep=True))
    for job, key in ((own, None), (kept, BOB)):
        assert service.client.delete(f"/jobs/{job['id']}", headers=key).status_code == 204
    service.submit(large, keep=True, headers=BOB)


def test_a_kept_upload_goes_with_its_expired_job_and_frees_its_bytes(deploy):
    service = deploy(api_keys="key", result_ttl=1, upload_timeout=0.5, max_kept_mb=0.1)
    service.serve(small=True)
    large = png().ljust(90_000)
    service.submit(large, keep=True)
    until(lambda: not service.files() and not service.redis.keys("dodgeburn:holdings:*"))
    service.submit(large, keep=True)


def test_the_key_and_the_upload_limit_cover_every_frame(service):
    def post(parts, **headers):
        return service.client.post("/tonemap", files=parts, headers=headers)

    key = {"Idempotency-Key": "bracket"}
    assert post(frames(1, 2, 3), **key).json()["id"] == post(frames(1, 2, 3), **key).json()["id"]
    for other in (frames(1, 2), frames(1, 3, 2), frames(4, 2, 3), frames(1, 2, 4)):
        assert "Idempotency-Key" in problem(post(other, **key), 422)
    assert "MAX_UPLOAD_MB" in problem(post(frames(1, 2, 3, size=1_340_000)), 413)
