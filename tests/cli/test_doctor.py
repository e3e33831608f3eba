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
    def load():
        raise WeightsError("The weights are damaged.")

    monkeypatch.setattr(checks.Pipeline, "load", load)
    monkeypatch.setitem(checks.EXTRAS, "raw", "an_absent_module")
    monkeypatch.setenv("DODGEBURN_REDIS_URL", f"unix://:hunter2@{tmp_path}/absent")
    result = run("doctor")
    found = findings(result)
    assert result.exit_code == 1 and "hunter2" not in result.output
    assert [found[subject][0] for subject in ("weights", "redis", "raw")] == [
        "FAIL",
        "FAIL",
        "note",
    ]
