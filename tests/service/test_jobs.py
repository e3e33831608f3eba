import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import parsedate_to_datetime

import pytest

from tests.service.deployment import png, until

WAIT = {"Prefer": "wait=30"}
WAIT_FOR_IMAGE = WAIT | {"Accept": "image/*"}


def problem(answer, status):
    assert answer.status_code == status, answer.text
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json()["status"] == status
    return answer.json()["detail"]


def test_a_job_goes_from_202_to_its_result(small):
    answer = small.post(png(7), exposure=1.5)
    assert answer.status_code == 202
    assert answer.headers["location"] == f"/jobs/{answer.json()['id']}"
    job = small.ended(answer.json())
    assert (job["status"], job["progress"], job["kind"]) == ("succeeded", 1, "tonemap")
    assert (job["options"]["exposure"], job["options"]["format"]) == (1.5, "jpeg")
    assert job["created_at"] <= job["started_at"] <= job["finished_at"] < job["expires_at"]
    result = small.client.get(job["result"]["url"])
    assert result.content == png(7)
    assert result.headers["content-type"] == job["result"]["media_type"]
    assert job["result"]["size"] == len(result.content)


def test_the_upload_is_deleted_when_its_job_ends(small):
    job = small.ended(small.submit())
    until(lambda: f"{job['id']}.file" not in small.files())


def test_a_form_carries_files_and_options_in_any_order(small):
    parts = [("file", ("a.png", png(1))), ("steps", (None, "2")), ("nir", ("b.png", png(2)))]
    answer = small.client.post("/tonemap", files=parts, headers=WAIT_FOR_IMAGE)
    assert answer.content == png(1) * 2 + png(2)


def test_a_body_of_many_pieces_arrives_whole(small):
    data = png() + bytes(range(256)) * 20_000
    pieces = [data[at : at + 999] for at in range(0, len(data), 999)]
    for body in ({"content": data}, {"files": {"file": data}}, {"content": iter(pieces)}):
        assert small.client.post("/tonemap", headers=WAIT_FOR_IMAGE, **body).content == data


def test_waiting_gives_200_if_the_job_ends_in_time_and_202_if_not(small):
    assert small.post(headers=WAIT).json()["status"] == "succeeded"
    assert small.post(headers=WAIT).status_code == 200
    late = small.post(
        headers={"Prefer": "respond-async, wait=1", "Accept": "image/*"}, layer="slow:30"
    )
    assert (late.status_code, late.json()["status"]) == (202, "running")
    small.client.delete(late.headers["location"])


def test_a_client_that_wants_the_image_gets_a_failure_as_an_error(small):
    assert "damaged" in problem(small.post(headers=WAIT_FOR_IMAGE, layer="damaged"), 422)
    job = small.post(headers=WAIT, layer="damaged").json()
    assert (job["status"], job["error"]["status"]) == ("failed", 422)
    assert "damaged" in problem(small.client.get(f"/jobs/{job['id']}/result"), 409)


def test_two_hundred_clients_wait_without_blocking_others(small):
    job = small.running(small.submit(layer="slow:60"))
    with ThreadPoolExecutor(200) as pool, small.connect(max_connections=200) as crowd:
        url = f"/jobs/{job['id']}"
        waits = [pool.submit(crowd.get, url, headers={"Prefer": "wait=60"}) for _ in range(200)]
        time.sleep(1)
        assert small.poll(job)["status"] == "running"
        assert not any(wait.done() for wait in waits)
        small.client.delete(url)
        assert {wait.result().json()["status"] for wait in waits} == {"canceled"}


def test_progress_and_queue_position_move(small):
    first = small.running(small.submit(layer="slow:30"))
    second, third = small.submit(), small.submit()
    assert (first["queue_position"], second["queue_position"], third["queue_position"]) == (
        None,
        0,
        1,
    )
    until(lambda: first["progress"] < small.poll(first)["progress"] < 1)
    assert small.client.delete(f"/jobs/{second['id']}").json()["status"] == "canceled"
    assert small.poll(third)["queue_position"] == 0
    small.client.delete(f"/jobs/{first['id']}")
    assert small.ended(third)["status"] == "succeeded"
    assert small.poll(second)["attempts"] == 0


def test_cancelling_frees_the_worker_and_leaves_no_files(small):
    job = small.running(small.submit(layer="slow:600"))
    assert small.client.delete(f"/jobs/{job['id']}").json()["status"] == "canceled"
    assert small.ended(small.submit())["status"] == "succeeded"
    assert small.poll(job)["status"] == "canceled"
    assert not [name for name in small.files() if name.startswith(job["id"])]


def test_deleting_an_ended_job_removes_it_and_its_files(small):
    job = small.ended(small.submit(path="/inverse-tonemap", stack=True))
    assert small.client.delete(f"/jobs/{job['id']}").status_code == 204
    assert not [name for name in small.files() if name.startswith(job["id"])]
    problem(small.client.get(f"/jobs/{job['id']}"), 404)


def test_the_stack_is_linked_from_the_result(small):
    job = small.ended(small.submit(path="/inverse-tonemap", stack=True))
    stack = job["result"]["stack"]
    assert [small.client.get(shot["url"]).content for shot in stack] == [b"darker", b"brighter"]
    assert [shot["stops"] for shot in stack] == [-3, 2]
    problem(small.client.get(f"/jobs/{job['id']}/stack/result"), 404)


def test_an_idempotency_key_gives_one_job_even_to_a_race(small):
    key = {"Idempotency-Key": "race"}
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: small.submit(headers=key, seed=3)["id"], range(8)))
    assert len(ids) == 1
    as_form = small.client.post("/tonemap", files={"file": png()}, data={"seed": 3}, headers=key)
    assert {as_form.json()["id"]} == ids
    assert "Idempotency-Key" in problem(small.post(png(9), headers=key, seed=3), 422)
    assert "Idempotency-Key" in problem(small.post(headers=key, seed=4), 422)
    small.ended(as_form.json())
    until(lambda: not [name for name in small.files() if name.endswith((".file", ".draft"))])


@pytest.mark.parametrize(
    ("wanted", "span"),
    [
        ("0-9", slice(10)),
        ("5-", slice(5, None)),
        ("-7", slice(-7, None)),
        ("3-999", slice(3, None)),
    ],
)
def test_results_come_in_ranges(small, wanted, span):
    url = small.ended(small.submit())["result"]["url"]
    answer = small.client.get(url, headers={"Range": f"bytes={wanted}"})
    first, stop, _ = span.indices(len(png()))
    assert (answer.status_code, answer.content) == (206, png()[span])
    assert answer.headers["content-range"] == f"bytes {first}-{stop - 1}/{len(png())}"


def test_results_have_validators_and_a_stated_expiry(small):
    job = small.ended(small.submit())
    url, get = job["result"]["url"], small.client.get
    headers = small.client.head(url).headers
    assert int(headers["content-length"]) == len(png())
    expiry = datetime.fromisoformat(job["expires_at"]).replace(microsecond=0)
    assert parsedate_to_datetime(headers["expires"]) == expiry
    assert get(url, headers={"If-None-Match": headers["etag"]}).status_code == 304
    assert get(url, headers={"Range": "bytes=0-1", "If-Range": '"other"'}).content == png()
    assert get(url, headers={"Range": "bytes=0-1", "If-Range": headers["etag"]}).status_code == 206
    problem(get(url, headers={"Range": "bytes=9999-"}), 416)


def test_a_file_name_stays_text(small):
    head = '--b\r\nContent-Disposition: form-data; name="file"; filename="../../été\t\\"x\\".png"'
    body = f"{head}\r\n\r\n".encode() + png() + b"\r\n--b--\r\n"
    answer = small.post(
        body, headers=WAIT_FOR_IMAGE | {"Content-Type": "multipart/form-data; boundary=b"}
    )
    assert answer.headers["content-disposition"] == (
        "inline; filename=\"_t__x_-sdr.jpg\"; filename*=UTF-8''%C3%A9t%C3%A9%22x%22-sdr.jpg"
    )
    assert small.client.get(answer.headers["location"]).json()["filename"] == '../../été\t"x".png'
    assert not list(small.folder.rglob("*été*"))


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"content": b""}, 422, "empty"),
        ({"content": b"plain text, no picture" * 9}, 415, "format"),
        ({"content": png(), "params": {"exposur": 1}}, 422, "no option 'exposur'"),
        ({"content": png(), "params": {"exposure": "nan"}}, 422, "exposure='nan'"),
        ({"content": png(), "params": {"format": "exr"}}, 422, "'jpeg'"),
        ({"content": png(), "params": {"model": "sd15"}}, 422, "dodgeburn worker --model sd15"),
        ({"content": png(), "params": {"webhook": "http://127.0.0.1/"}}, 422, "WEBHOOK_HOSTS"),
        ({"files": {"file": png()}, "data": {"model": "sd15"}}, 422, "No worker holds"),
        ({"files": {"file": png()}, "data": {"seed": 1}, "params": {"seed": 2}}, 422, "twice"),
        ({"files": {"file": png()}, "data": {"layer": "x" * 5000}}, 422, "longer than"),
        ({"files": {"file": png(), "nir": b"not a picture either" * 9}}, 415, "nir: "),
        ({"files": {"image": png()}}, 422, "files go in 'file'"),
        ({"files": {"nir": png()}}, 422, "no field 'file'"),
        ({"files": [("file", png()), *[("nir", png())] * 2]}, 422, "twice"),
        ({"files": [("file", png())] * 16}, 422, "over 15 times"),
        ({"content": b"x", "headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause_and_nothing_is_kept(
    small, request_, status, words
):
    before = set(small.files())
    assert words in problem(small.client.post("/tonemap", **request_), status)
    assert set(small.files()) <= before


def test_a_form_that_is_cut_off_is_refused(small):
    whole = small.client.build_request("POST", "/tonemap", files={"file": png()})
    headers = {"Content-Type": whole.headers["content-type"]}
    assert "closing boundary" in problem(small.post(whole.read()[:-45], headers=headers), 400)


def test_unknown_routes_methods_and_jobs_are_problems(small):
    problem(small.client.get("/nowhere"), 404)
    problem(small.client.get("/tonemap"), 405)
    problem(small.client.get(f"/jobs/{'0' * 32}"), 404)


@pytest.mark.parametrize(
    ("act", "status", "words"),
    [
        ("memory", 507, "out of memory"),
        ("gpu-memory", 507, "out of memory"),
        ("bug", 500, "KeyError"),
    ],
)
def test_an_error_fails_its_job_alone_and_the_worker_lives_on(small, act, status, words):
    worker = small.child("worker")
    job = small.ended(small.submit(layer=act))
    assert (job["status"], job["attempts"], job["error"]["status"]) == ("failed", 1, status)
    assert words in job["error"]["detail"]
    assert "secret" not in job["error"]["detail"]
    assert small.ended(small.submit())["status"] == "succeeded"
    assert small.child("worker") == worker
