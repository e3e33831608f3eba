from cli import checks
from models.errors import WeightsError


def findings(result):
    rows = (line.split(maxsplit=2) for line in result.output.splitlines())
    return {subject: (verdict, text) for verdict, subject, text in rows}


def test_it_reports_the_device_redis_the_weights_and_the_formats(run):
    result = run("doctor")
    found = findings(result)
    assert result.exit_code == 0
    assert {found[subject][0] for subject in ("device", "redis", "weights")} == {"ok"}
    assert "ultrahdr" in found["tonemap"][1] and "jxl" in found["inverse-tonemap"][1]


def test_it_fails_on_damaged_weights_and_a_silent_redis(run, monkeypatch, tmp_path):
    def load(**_):
        raise WeightsError("The weights are damaged.")

    monkeypatch.setattr(checks.Pipeline, "load", load)
    monkeypatch.setenv("DODGEBURN_REDIS_URL", f"unix://:hunter2@{tmp_path}/absent")
    result = run("doctor")
    found = findings(result)
    assert result.exit_code == 1 and "hunter2" not in result.output
    assert [found[subject][0] for subject in ("weights", "redis")] == ["FAIL", "FAIL"]


def test_it_fails_on_a_named_device_that_does_not_work(run, monkeypatch):
    monkeypatch.setenv("DODGEBURN_DEVICE", "cuda:99")
    result = run("doctor")
    assert result.exit_code == 1 and "FAIL  device" in result.output
