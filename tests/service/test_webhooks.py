import base64
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from app.webhooks import is_allowed
from runtime.settings import Settings
from tests.service.deployment import Deployment, until

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("webhooks")
    with Deployment(folder, webhook_hosts="127.0.0.1", webhook_secret=SECRET) as deployment:
        deployment.serve(small=True)
        yield deployment


@pytest.fixture
def receiver():
    """Answers each call with the next status that the test puts in `answers`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            server.calls.put((self.path, dict(self.headers), body))
            self.send_response(server.answers.get(timeout=30))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.answers = queue.Queue(), queue.Queue()
        server.url = f"http://127.0.0.1:{server.server_port}/hook?token=private"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()


def test_a_webhook_is_signed_and_retried_but_not_redirected(service, receiver):
    receiver.answers.put(307)
    receiver.answers.put(204)
    job = service.ended(service.submit(webhook=receiver.url))
    calls = [receiver.calls.get(timeout=30) for _ in range(2)]
    for path, headers, body in calls:
        event = Webhook(SECRET).verify(body, headers)
        assert (path, event["type"], event["data"]) == ("/hook?token=private", "job.succeeded", job)
    assert len({headers["webhook-id"] for _, headers, _ in calls}) == 1
    until(lambda: not service.redis.exists("dodgeburn:webhooks"))
    assert receiver.calls.empty()
    assert "private" not in service.log.read_text()


def test_a_slow_receiver_holds_up_no_job(service, receiver):
    service.submit(webhook=receiver.url, layer="damaged")
    _, headers, body = receiver.calls.get(timeout=30)
    assert Webhook(SECRET).verify(body, headers)["type"] == "job.failed"
    assert service.ended(service.submit())["status"] == "succeeded"
    assert service.redis.exists("dodgeburn:webhooks")
    receiver.answers.put(410)
    until(lambda: not service.redis.exists("dodgeburn:webhooks"))
    assert receiver.calls.empty()


def test_every_url_given_out_has_the_root_path(deploy, receiver):
    hooks = {"webhook_hosts": "127.0.0.1", "webhook_secret": SECRET}
    service = deploy(root_path="/hdr/", api_keys="key", **hooks)
    service.serve(small=True)
    receiver.answers.put(204)
    wait = {"Prefer": "wait=60", "Accept": "image/*"}
    image = service.post(path="/inverse-tonemap", headers=wait, stack=True, webhook=receiver.url)
    _, headers, body = receiver.calls.get(timeout=30)
    job = Webhook(SECRET).verify(body, headers)["data"]
    url = f"/hdr/jobs/{job['id']}"
    assert image.headers["location"] == url
    assert image.headers["content-location"] == job["result"]["url"] == f"{url}/result"
    assert job["result"]["stack"][0]["url"] == f"{url}/stack/darker"
    assert [job] == [service.poll(job)] == service.client.get("/jobs").json()["jobs"]
    assert service.post().headers["location"].startswith("/hdr/jobs/")
    assert service.client.get("/openapi.json").json()["servers"] == [{"url": "/hdr"}]


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://hooks.example/done", True),
        ("http://HOOKS.example:8080/", True),
        ("https://narrow.example/", True),
        ("http://narrow.example/", False),
        ("https://hooks.example.other.example/", False),
        ("https://hooks.example@other.example/", False),
        ("https://other.example/#@hooks.example", False),
        ("https://hooks.example:99999/", False),
        ("ftp://hooks.example/", False),
        ("https://hooks.example/\r\nX: y", False),
        ("", False),
    ],
)
def test_only_listed_hosts_are_allowed(url, allowed):
    settings = Settings(webhook_hosts="hooks.example,narrow.example:443", webhook_secret=SECRET)
    assert is_allowed(url, settings) is allowed
