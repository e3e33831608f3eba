import os
import pty
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from imaging.reading import read
from models.errors import WeightsError
from pipeline.core import Pipeline
from pipeline.kinds import KINDS, TonemapOptions
from tests.page import images

load_once = cache(Pipeline.load)


@pytest.fixture(autouse=True)
def loads(monkeypatch):
    """The models that were asked for."""
    asked = []

    def load(model, *_, **__):
        asked.append(model)
        return load_once()

    monkeypatch.setattr(Pipeline, "load", load)
    return asked


def written(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def test_it_writes_what_the_pipeline_gives_for_those_options(run, save):
    save(images.exr(), "a.exr")
    result = run("tonemap", "a.exr", "-o", "new/a.png", "--exposure", "-1", "--max-size", "48")
    assert (result.exit_code, result.output) == (0, "Wrote new/a.png\n")
    options = TonemapOptions(format="png", exposure=-1, max_size=48)
    assert Path("new/a.png").read_bytes() == load_once().run(images.exr(), options).data


def test_a_photo_becomes_ultra_hdr_with_its_stack_beside_it(run, save):
    save(images.jpeg(), "a.jpg")
    assert run("inverse-tonemap", "a.jpg", "-o", "out/b.jpg", "--stack").exit_code == 0
    assert written("out") == ["b-brighter.jpg", "b-darker.jpg", "b.jpg"]
    assert read(Path("out/b.jpg").read_bytes()).has_gain_map


def test_a_batch_loads_once_goes_past_bad_files_and_lists_them(run, save, loads):
    save(images.exr(), "in/a.exr", "in/z.exr")
    save(images.exr()[:-40], "in/cut.exr")
    save(b"", "in/empty\x1b[2J.exr")
    result = run("tonemap", "in", "absent.exr", "-o", "out")
    assert (result.exit_code, written("out"), loads) == (1, ["a.jpg", "z.jpg"], ["compact"])
    assert result.stdout == "Wrote 2 images to out\n"
    heading, absent, cut, empty = result.stderr.splitlines()
    assert (heading, absent) == ("3 failed:", "  absent.exr: Found no such image.")
    assert "cut.exr" in cut and "damaged" in cut
    assert r"empty\x1b[2J.exr" in empty


def test_a_result_is_replaced_only_with_force(run, save, loads):
    save(images.exr(), "a.exr")
    save(b"precious", "a.jpg")
    result = run("tonemap", "a.exr", "-o", "a.jpg")
    assert (result.exit_code, Path("a.jpg").read_bytes(), loads) == (1, b"precious", [])
    assert "--force" in result.stderr
    assert run("tonemap", "a.exr", "-o", "a.jpg", "--force").exit_code == 0
    assert read(Path("a.jpg").read_bytes()).light.size == (96, 64)


def test_an_exposure_of_the_stack_is_not_replaced_either(run, save):
    save(images.jpeg(), "a.jpg", "b-darker.jpg")
    assert run("inverse-tonemap", "a.jpg", "-o", "b.exr", "--stack").exit_code == 1
    assert written() == ["a.jpg", "b-darker.jpg"]


def test_an_input_is_never_replaced(run, save):
    save(images.jpeg(), "in/a.jpg")
    Path("link").symlink_to("in")
    result = run("inverse-tonemap", "in", "-o", "link", "--format", "ultrahdr", "--force")
    assert (result.exit_code, Path("in/a.jpg").read_bytes()) == (1, images.jpeg())
    assert "is an input" in result.stderr


def test_one_result_never_replaces_another_of_the_batch(run, save):
    save(images.jpeg(), "in/a.jpg", "in/a-darker.jpg")
    result = run("inverse-tonemap", "in", "-o", "out", "--format", "ultrahdr", "--stack", "-f")
    assert result.exit_code == 1 and "is the result of in/a-darker.jpg" in result.stderr


def test_what_the_header_rules_out_costs_no_model(run, save, loads, monkeypatch):
    save(images.exr(), "a.exr")
    assert "dodgeburn tonemap" in run("inverse-tonemap", "a.exr", "-o", "out").stderr
    monkeypatch.setenv("DODGEBURN_MAX_PIXELS", "100")
    assert "DODGEBURN_MAX_PIXELS" in run("tonemap", "a.exr", "-o", "out").stderr
    assert (loads, written()) == ([], ["a.exr"])


def test_damaged_weights_end_the_batch(run, save, monkeypatch):
    def load(*_, **__):
        raise WeightsError("The weights are damaged.")

    monkeypatch.setattr(Pipeline, "load", load)
    save(images.exr(), "a.exr", "b.exr")
    result = run("tonemap", ".", "-o", "out")
    assert (result.exit_code, result.stderr) == (1, "Error: The weights are damaged.\n")


@pytest.mark.parametrize("flag", [("--exposure", "9"), ("--detail", "nan"), ("--layer", "")])
def test_a_bad_value_is_refused_by_name(run, flag):
    result = run("tonemap", "a.exr", "-o", "a.jpg", *flag)
    assert result.exit_code == 2 and flag[0] in result.stderr


@pytest.mark.parametrize("kind", KINDS)
def test_every_http_option_is_a_flag(run, kind):
    text = run(kind, "--help").output
    assert all(f"--{name.replace('_', '-')} " in text for name in KINDS[kind].options.model_fields)


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "cli", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "click" in imported and not imported & {"torch", "numpy", "pydantic", "httpx", "redis"}


def test_a_terminal_gets_a_progress_bar(save):
    save(b"", "a.exr", "b.exr")
    screen, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "cli", "tonemap", ".", "-o", "out"], stderr=terminal)
    shown = os.read(screen, 10_000).decode()
    os.close(screen)
    os.close(terminal)
    assert "50%" in shown and "100%" in shown


def test_a_batch_that_is_run_again_counts_what_exists_and_does_the_rest(run, save):
    save(images.jpeg(), "in/a.jpg", "in/b.jpg")
    save(b"", "in/notes.txt")
    words = ("inverse-tonemap", "in", "-o", "out", "--stack")
    assert "Passed over 1 without an image's ending: .txt" in run(*words).stdout
    Path("out/b.exr").unlink()
    save(b"precious", "out/b-darker.jpg")
    resumed, finished = run(*words), run(*words)
    assert (resumed.exit_code, finished.exit_code) == (0, 0)
    assert resumed.stdout.startswith("Wrote out/b.exr\nKept 1 ")
    assert finished.stdout.startswith("Kept 2 ")
    assert Path("out/b-darker.jpg").read_bytes() == b"precious"


@pytest.mark.parametrize("flags", [(), ("--force",), ("--format", "png")])
def test_results_among_the_inputs_are_not_converted_again(run, save, flags):
    save(images.exr(), "in/a.exr")
    assert run("tonemap", "in", "-o", "in").exit_code == 0
    assert run("tonemap", "in", "-o", "in", *flags).exit_code == 0
    assert set(written("in")) - {"a.png"} == {".dodgeburn-tonemap", "a.exr", "a.jpg"}


def test_an_original_with_a_results_name_is_still_an_input(run, save):
    save(images.exr(), "in/a.exr")
    save(images.jpeg(), "in/a.jpg")
    for _ in range(2):
        assert run("tonemap", "in", "-o", "in", "--force").exit_code == 0
        assert written("in")[1:] == ["a.exr", "a.exr.jpg", "a.jpg", "a.jpg.jpg"]
    assert Path("in/a.jpg").read_bytes() == images.jpeg()
