"""Clients that hold a connection and do nothing with it."""

import socket
import time
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import psutil
import pytest

from tests.service.deployment import DODGEBURN, png, until
from tests.service.test_access import status_on
from tests.service.test_jobs import problem

HALF_A_HEAD = b"GET /health HTTP/1.1\r\nHost: localhost\r\nX-Slow: "
HALF_AN_UPLOAD = b"POST /tonemap HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\nx"


@pytest.fixture
def connect():
    with ExitStack() as stack:

        def opened(service, first_bytes=b""):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            connection.settimeout(30)
            connection.connect(("127.0.0.1", service.settings["port"]))
            connection.sendall(first_bytes)
            return connection

        yield opened


def get(url, header="X: y"):
    return f"GET {url} HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n".encode()


def as_key(key):
    return {"Authorization": f"Bearer {key}"}


def start_api_with_descriptors(service, count):
    service.start_redis()
    limited = ["sh", "-c", f'ulimit -n {count} && exec "$@"', "sh", *DODGEBURN, "api"]
    api = psutil.Process(service.start(limited).pid)
    until(lambda: service.client.get("/health").is_success)
    return api


def test_idle_connections_are_closed_but_not_slow_readers_or_long_polls(deploy, connect):
    service = deploy(idle_timeout=2)
    service.serve(small=True)
    api, large = service.child("api"), png().ljust(12 << 20)
    url = service.ended(service.submit(large))["result"]["url"]
    slow_job = service.submit(layer="slow:600")
    poll = connect(service, get(f"/jobs/{slow_job['id']}", "Prefer: wait=60"))
    refused = HALF_AN_UPLOAD.replace(b"/tonemap", b"/tonemap?seed=x")
    dripping = [connect(service, HALF_A_HEAD), connect(service, refused)]
    idle = [connect(service), connect(service, get(url)), *dripping]
    with closing(HTTPResponse(connect(service, get(url)))) as slow:
        slow.begin()
        body = b""
        while chunk := slow.read(1 << 18):
            body += chunk
            time.sleep(0.1)
            for connection in dripping[:]:
                try:
                    connection.send(b"x")
                except ConnectionError:
                    dripping.remove(connection)
    assert (body == large, dripping) == (True, [])
    ports = {connection.getsockname()[1] for connection in idle}
    until(lambda: not ports & {x.raddr.port for x in api.net_connections() if x.raddr})
    until(lambda: not [file for file in api.open_files() if file.path.endswith(".result")])
    service.client.delete(f"/jobs/{slow_job['id']}")
    assert status_on(poll) == 200


def test_a_slow_client_that_sends_all_before_it_reads_learns_why_it_was_refused(deploy, connect):
    service = deploy(idle_timeout=1)
    service.start_api()
    head = b"POST /nowhere HTTP/1.1\r\nHost: localhost\r\nContent-Length: 200000\r\n\r\n"
    connection = connect(service, head)
    for _ in range(20):
        connection.sendall(b"x" * 10_000)
        time.sleep(0.1)
    assert status_on(connection) == 404


def test_more_idle_connections_than_descriptors_lock_nobody_out(deploy, connect):
    service = deploy()
    api = start_api_with_descriptors(service, 512)
    job = service.submit()
    poll = connect(service, get(f"/jobs/{job['id']}", "Prefer: wait=60"))
    for first_bytes in (b"", HALF_A_HEAD, HALF_AN_UPLOAD) * 200:
        connect(service, first_bytes)
    assert status_on(connect(service, get("/health"))) == 200
    assert api.num_fds() < 512
    with service.connect() as newcomer:
        assert newcomer.post("/tonemap", content=png()).status_code == 202
        newcomer.delete(f"/jobs/{job['id']}")
    assert status_on(poll) == 200


def test_long_polls_leave_room_for_other_keys_and_end_with_their_connections(deploy, connect):
    service = deploy(api_keys="alice,bob")
    start_api_with_descriptors(service, 256)  # 32 connections
    own, other = service.submit(), service.submit(headers=as_key("bob"))

    def poll(job, key, seconds):
        headers = as_key(key) | {"Prefer": f"wait={seconds}"}
        return service.client.get(f"/jobs/{job['id']}", headers=headers)

    def crowd(job, key):
        wait = get(f"/jobs/{job['id']}", f"Prefer: wait=300\r\nAuthorization: Bearer {key}")
        polls = []
        for _ in range(40):
            polls.append(connect(service, wait))
            assert status_on(connect(service, get("/health"))) == 200
        return polls

    polls = crowd(own, "alice")
    refused = poll(own, "alice", 1)
    assert "waiting" in problem(refused, 429) and "retry-after" in refused.headers
    service.submit(headers={"Prefer": "wait=300"})
    assert poll(other, "bob", 1).elapsed.total_seconds() >= 1
    crowd(other, "bob")
    for connection in polls:
        connection.close()
    until(lambda: poll(own, "alice", 1).is_success, seconds=5)


def test_with_every_connection_at_work_the_next_is_told_to_come_back(deploy, connect):
    service = deploy()
    start_api_with_descriptors(service, 256)
    psutil.Process(service.redis.info()["process_id"]).suspend()

    def refused():
        connect(service, get("/ready"))
        return status_on(connect(service, get("/health"))) == 503

    until(refused)


def test_headers_cannot_grow_without_end(small, connect):
    connection = connect(small, HALF_A_HEAD)
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            connection.sendall(b"x" * 60_000)
