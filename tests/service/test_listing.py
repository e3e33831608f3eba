"""GET /jobs, and keys taking turns."""

import pytest

from tests.service.deployment import Deployment
from tests.service.test_jobs import problem

BOB = {"Authorization": "Bearer bob-key"}
CAROL = {"Authorization": "Bearer carol-key"}


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    keys = "alice-key,bob-key,carol-key"
    with Deployment(tmp_path_factory.mktemp("listing"), api_keys=keys) as deployment:
        deployment.start_redis()
        deployment.start_api()
        yield deployment


@pytest.fixture
def service(idle):
    idle.redis.flushall()
    return idle


def listed(service, **query):
    page = service.client.get("/jobs", params=query).json()
    return [job["id"] for job in page["jobs"]], page["next"]


def test_a_key_pages_through_its_own_jobs_newest_first(service):
    ids = [service.submit()["id"] for _ in range(6)][::-1]
    service.submit(headers=BOB)
    for job_id in ids[1:4]:
        service.client.delete(f"/jobs/{job_id}")
    assert listed(service) == (ids, None)
    assert listed(service, status="canceled", limit=3) == (ids[1:4], None)
    assert listed(service, status="queued")[0] == [ids[0], *ids[4:]]
    first, after = listed(service, limit=2)
    # Neither a deleted job, nor an expired one, nor a new one upsets the pages that follow.
    assert service.client.delete(f"/jobs/{ids[1]}").status_code == 204
    service.redis.delete(f"dodgeburn:job:{ids[2]}")
    service.submit()
    second, after = listed(service, limit=2, after=after)
    assert (first, second, listed(service, after=after)) == (ids[:2], ids[3:5], (ids[5:], None))


def test_a_list_costs_nothing_for_the_jobs_of_other_keys(service):
    def reads():
        service.redis.config_resetstat()
        listed(service)
        calls = service.redis.info("commandstats")
        return [calls.get(f"cmdstat_{x}", {}).get("calls") for x in ("get", "zrevrangebylex")]

    service.submit(), listed(service)
    alone = reads()
    for _ in range(20):
        service.submit(headers=BOB)
    assert reads() == alone


@pytest.mark.parametrize("query", [{"status": "done"}, {"limit": 0}, {"after": "x"}])
def test_a_bad_query_is_named(service, query):
    assert problem(service.client.get("/jobs", params=query), 422).startswith(next(iter(query)))


def test_without_keys_there_is_no_list(small):
    assert "DODGEBURN_API_KEYS" in problem(small.client.get("/jobs"), 403)


def test_keys_take_turns_and_positions_are_the_order_of_work(service):
    keys = {"a": None, "b": BOB, "c": CAROL}
    jobs = [(name, service.submit(headers=keys[name])["id"]) for name in "aaaaabbcab"]

    def by(field, **wait):
        def value(job):
            headers = (keys[job[0]] or {}) | wait
            return service.client.get(f"/jobs/{job[1]}", headers=headers).json()[field]

        return sorted(jobs, key=value)

    promised = by("queue_position")
    assert "".join(name for name, _ in promised) == "abcababaaa"
    assert [job for job in promised if job[0] == "a"] == [job for job in jobs if job[0] == "a"]
    worker = service.start_worker(small=True)
    assert by("started_at", Prefer="wait=60") == promised
    worker.terminate()
    worker.wait()
