"""Keys, hosts, origins and limits."""

import socket
import struct
import zlib
from contextlib import closing
from http.client import HTTPResponse

import psutil
import pytest

from tests.service.deployment import DODGEBURN, Deployment, png, until
from tests.service.test_jobs import problem

SITE = "https://photos.example"
BOB = {"Authorization": "Bearer bob-key"}
CAROL = {"Authorization": "Bearer carol-key"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """It has no worker, so jobs stay queued."""
    with Deployment(
        tmp_path_factory.mktemp("guarded"),
        api_keys="alice-key, bob-key,carol-key",
        cors_origins=SITE,
        allowed_hosts="hdr.example",
        max_upload_mb=2,
        upload_timeout=1,
        max_queue=3,
        max_queue_per_key=2,
    ) as deployment:
        deployment.start_redis()
        deployment.start_api()
        yield deployment


@pytest.fixture
def service(guarded):
    guarded.redis.flushall()
    return guarded


def begin_upload(service, length, key="alice-key", query=""):
    """A connection on which the headers of an upload have been sent, and none of its body."""
    connection = socket.create_connection(("127.0.0.1", service.settings["port"]), timeout=20)
    connection.sendall(
        f"POST /tonemap{query} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
        f"Content-Length: {length}\r\n\r\n".encode()
    )
    return connection


def status_on(connection):
    with connection, closing(HTTPResponse(connection)) as answer:
        answer.begin()
        return answer.status


def test_every_route_but_the_public_ones_needs_a_key(service):
    public = {"/health", "/ready"}
    with service.connect() as stranger:
        for path, methods in stranger.get("/openapi.json").json()["paths"].items():
            for method in methods:
                for headers in ({}, {"Authorization": "Bearer alice-ke"}):
                    answer = stranger.request(method, path, headers=headers)
                    assert (answer.status_code == 401) == (path not in public), path
        assert stranger.post("/tonemap").headers["www-authenticate"] == "Bearer"
        assert stranger.get("/docs").status_code == 200


def test_refusals_come_before_the_body_is_read(service):
    assert status_on(begin_upload(service, 1000, key="wrong")) == 401
    assert status_on(begin_upload(service, 10**9)) == 413
    assert status_on(begin_upload(service, 1000, query="?seed=x")) == 422
    service.submit(), service.submit()
    assert status_on(begin_upload(service, 1000)) == 429


def test_one_key_cannot_see_or_touch_the_jobs_of_another(service):
    key = {"Idempotency-Key": "same"}
    job = service.submit(headers=key)
    url = f"/jobs/{job['id']}"
    for method, path in [("GET", url), ("GET", f"{url}/result"), ("DELETE", url)]:
        problem(service.client.request(method, path, headers=BOB), 404)
    assert service.submit(headers=key | BOB)["id"] != job["id"]
    assert service.poll(job)["status"] == "queued"
    assert b"alice-key" not in service.redis.get(f"dodgeburn:job:{job['id']}")
    assert "alice-key" not in service.log.read_text()


def test_the_queue_is_limited_by_key_and_overall(service):
    first, _ = service.submit(headers={"Idempotency-Key": "first"}), service.submit()
    refused = service.post()
    assert "2 (DODGEBURN_MAX_QUEUE_PER_KEY)" in problem(refused, 429)
    assert int(refused.headers["retry-after"]) > 0
    service.submit(headers=BOB)
    assert "3 (DODGEBURN_MAX_QUEUE)" in problem(service.post(headers=CAROL), 429)
    assert service.submit(headers={"Idempotency-Key": "first"})["id"] == first["id"]
    service.client.delete(f"/jobs/{first['id']}")
    service.submit(headers=CAROL)


def test_the_upload_limit_is_exact_however_the_body_comes(service):
    before = service.files()
    over = png().ljust(2_000_001)
    for body in ({"content": over}, {"content": iter([over] * 3)}, {"files": {"file": over}}):
        detail = problem(service.client.post("/tonemap", **body), 413)
        assert "limit is 2 MB (DODGEBURN_MAX_UPLOAD_MB)" in detail
    assert service.files() == before
    assert service.client.post("/tonemap", files={"file": over[:-1]}).status_code == 202


def test_an_image_with_too_many_pixels_is_refused_by_its_header(service):
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png()[24:29]
    giant = png()[:12] + header + struct.pack(">I", zlib.crc32(header)) + png()[33:]
    detail = problem(service.post(giant), 413)
    assert all(words in detail for words in ("400,000,000", "200,000,000", "DODGEBURN_MAX_PIXELS"))


def test_stalled_and_abandoned_uploads_leave_nothing(service):
    before = service.files()
    stalled, abandoned = begin_upload(service, 1000), begin_upload(service, 1000)
    stalled.sendall(b"a few bytes")
    abandoned.close()
    assert status_on(stalled) == 408
    until(lambda: service.files() == before)


def test_on_loopback_other_hosts_and_origins_are_refused(small):
    get = small.client.get
    assert "ALLOWED_HOSTS" in problem(get("/health", headers={"Host": "rebound.example"}), 403)
    problem(get("/health", headers={"Host": "127.0.0.1.example"}), 403)
    for origin in (SITE, "null", "http://127.0.0.1:1"):
        assert "CORS_ORIGINS" in problem(small.post(headers={"Origin": origin}), 403)
    for host in ("localhost:8000", "[::1]:8000"):
        assert get("/health", headers={"Host": host, "Origin": f"http://{host}"}).is_success


def test_listed_hosts_and_origins_are_let_in(service):
    assert service.client.get("/health", headers={"Host": "hdr.example"}).is_success
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "prefer"}
    with service.connect() as browser:
        allowed = browser.options("/tonemap", headers=asking | {"Origin": SITE})
        other = browser.options("/tonemap", headers=asking | {"Origin": "https://other.example"})
        unauthorised = browser.post("/tonemap", headers={"Origin": SITE})
    assert allowed.headers["access-control-allow-origin"] == SITE
    assert unauthorised.headers["access-control-allow-origin"] == SITE
    assert "access-control-allow-origin" not in other.headers
    exposed = service.post(headers={"Origin": SITE}).headers["access-control-expose-headers"]
    assert "Location" in exposed


@pytest.mark.parametrize("command", ["serve", "api"])
def test_it_refuses_a_public_address_without_keys(deploy, command):
    service = deploy()
    assert service.start([*DODGEBURN, command, "--host", "0.0.0.0"]).wait(60) == 1
    assert "DODGEBURN_API_KEYS" in service.log.read_text()


def test_the_memory_of_the_api_stays_flat_under_a_large_upload_and_download(small):
    api, size = small.child("api"), 200 << 20
    small.ended(small.submit())
    peak = before = api.memory_info().rss

    def sampled(chunks):
        nonlocal peak
        for chunk in chunks:
            peak = max(peak, api.memory_info().rss)
            yield chunk

    job = small.ended(small.submit(sampled([png(), *[bytes(1 << 20)] * (size >> 20)])))
    with small.client.stream("GET", job["result"]["url"]) as result:
        assert sum(map(len, sampled(result.iter_bytes(1 << 20)))) == size + len(png())
    small.client.delete(f"/jobs/{job['id']}")
    assert peak - before < size / 8
    assert not [part for part in psutil.Process(api.pid).memory_maps() if "libtorch" in part.path]
