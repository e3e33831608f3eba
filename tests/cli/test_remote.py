"""--server, against a real service whose worker echoes the upload `steps` times."""

import signal
import subprocess
from pathlib import Path

import pytest

from tests.service.deployment import DODGEBURN, Deployment, free_port, png, until


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("remote"), api_keys="sesame") as deployment:
        deployment.serve(small=True)
        yield deployment


@pytest.fixture(autouse=True)
def key(in_an_empty_folder, monkeypatch):
    monkeypatch.setenv("DODGEBURN_API_KEY", "sesame")


def test_a_batch_goes_to_the_service_and_leaves_nothing_there(run, save, service):
    save(png(1), "in/a.png")
    save(b"no image at all", "in/b.png")
    save(png(3), 'in/c "é\udcff.png')
    result = run("tonemap", "in", "-o", "out", "--steps", "2", "--server", service.url + "/")
    assert result.exit_code == 1 and "1 failed:\n  in/b.png" in result.stderr
    assert [path.read_bytes() for path in sorted(Path("out").iterdir())] == [png(1) * 2, png(3) * 2]
    assert until(lambda: not service.files())


def test_the_stack_comes_back_and_near_infrared_goes_along(run, save, service):
    save(png(1), "a.png")
    save(png(2), "nir.png")
    run("inverse-tonemap", "a.png", "-o", "a.exr", "--stack", "--server", service.url)
    run("tonemap", "a.png", "-o", "a.jpg", "--nir", "nir.png", "--server", service.url)
    assert Path("a-darker.jpg").read_bytes() == b"darker"
    assert Path("a.jpg").read_bytes() == png(1) + png(2)


def test_a_failed_job_gives_its_cause(run, save, service):
    save(png(), "a.png")
    result = run("tonemap", "a.png", "-o", "a.jpg", "--layer", "damaged", "--server", service.url)
    assert result.exit_code == 1 and "a.png: The PNG file is damaged." in result.stderr


def test_a_wrong_key_ends_the_batch(run, save, service, monkeypatch):
    monkeypatch.setenv("DODGEBURN_API_KEY", "wrong")
    save(png(), "a.png", "b.png")
    result = run("tonemap", ".", "-o", "out", "--server", service.url)
    assert (result.exit_code, result.stderr.count("DODGEBURN_API_KEY")) == (1, 1)


def test_a_service_that_is_not_there_is_named(run, save):
    save(png(), "a.png")
    url = f"http://127.0.0.1:{free_port()}"
    result = run("tonemap", "a.png", "-o", "a.jpg", "--server", url)
    assert result.exit_code == 1 and f"Cannot reach {url}" in result.stderr


def test_ctrl_c_cancels_the_job(save, service):
    def requests(method):
        entries = service.log_entries()[earlier:]
        return [entry for entry in entries if entry.get("method") == method and "job_id" in entry]

    save(png(), "a.png")
    earlier = len(service.log_entries())
    words = ["tonemap", "a.png", "-o", "a.jpg", "--layer", "slow:120", "--server", service.url]
    # A shell starts background commands with SIGINT ignored, and children inherit that.
    with subprocess.Popen(
        [*DODGEBURN, *words], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        poll, *_ = until(lambda: requests("GET"))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 1 and not Path("a.jpg").exists()
    assert service.poll({"id": poll["job_id"]})["status"] == "canceled"


def test_a_batch_outlasts_a_restart_of_the_api(save, tmp_path):
    save(png(), "in/a.png", "in/b.png")
    with Deployment(tmp_path / "service") as service:
        service.start_redis()
        api = service.start_api()
        service.start_worker(small=True)
        words = ["tonemap", "in", "-o", "out", "--layer", "slow:2", "--server", service.url]
        with subprocess.Popen([*DODGEBURN, *words], stderr=subprocess.PIPE, text=True) as batch:
            until(lambda: any(x.get("method") == "POST" for x in service.log_entries()))
            api.kill()
            assert "Waiting for" in batch.stderr.readline()
            service.start_api()
    assert batch.returncode == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["a.jpg", "b.jpg"]


def test_brackets_go_to_the_service_in_natural_order(run, save, service):
    for number in (1, 2, 9, 10):
        save(png(number), f"in/f{number}.png")
    result = run("tonemap", "in", "-o", "out", "--bracket-size", "2", "--server", service.url)
    assert "Bracket of 2: f9.png, f10.png -> out/f9.jpg" in result.stdout
    assert Path("out/f9.jpg").read_bytes() == png(9) + png(10)
    assert "no multiple of 3" in run("tonemap", "in", "-o", "out", "--bracket-size", "3").stderr
