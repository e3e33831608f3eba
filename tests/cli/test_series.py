from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

from evaluation.brackets import shoot
from pipeline.core import Pipeline
from tests.page import images
from tests.tonemap.scenes import exr, room

SCENE = room(90, 120)


@pytest.fixture(autouse=True)
def loaded_once(monkeypatch, pipeline):
    monkeypatch.setattr(Pipeline, "load", lambda *_, **__: pipeline)


def test_matched_pictures_share_an_exposure(run, save):
    save(exr(SCENE), "in/lit.exr")
    save(exr(SCENE / 4), "in/dim.exr")
    assert run("tonemap", "in", "-o", "out", "--match", "in/lit.exr").exit_code == 0
    run("tonemap", "in/lit.exr", "-o", "alone.jpg")
    lit, dim, alone = (iio.imread(x).mean() for x in ("out/lit.jpg", "out/dim.jpg", "alone.jpg"))
    assert lit == pytest.approx(alone, abs=1) and dim < lit - 30


def test_a_sequence_fades_in_natural_order_past_a_damaged_frame(run, save):
    for number in range(1, 12):
        save(exr(SCENE * 2 ** (-number / 2)), f"in/f{number}.exr")
    save(b"", "in/f0.exr")
    result = run("tonemap", "in", "-o", "out", "--sequence")
    assert "1 failed:\n  in/f0.exr" in result.stderr
    means = [iio.imread(f"out/f{number}.jpg").mean() for number in range(1, 12)]
    assert (np.diff(means) < 0).all() and means[-1] < means[0] / 2


@pytest.mark.parametrize("flags", [["--sequence"], ["--match", "in/a.jpg"]])
def test_photos_take_a_look_too(run, save, flags):
    save(images.jpeg(), "in/a.jpg", "in/b.jpg")
    assert run("inverse-tonemap", "in", "-o", "out", *flags).exit_code == 0
    assert Path("out/a.exr").read_bytes() == Path("out/b.exr").read_bytes()


def test_a_picture_to_match_that_cannot_be_read_ends_the_batch(run, save):
    save(exr(SCENE), "a.exr", "b.exr")
    save(b"", "look.exr")
    result = run("tonemap", "a.exr", "b.exr", "-o", "out", "--match", "look.exr")
    assert (result.exit_code, result.stderr.count("--match look.exr: The file is empty")) == (1, 1)


@pytest.mark.parametrize("flags", [["--look", "t1-AAAA"], ["--sequence", "--match", "a.exr"]])
def test_a_damaged_look_or_two_sources_of_one_are_refused(run, save, flags):
    save(exr(SCENE), "a.exr")
    result = run("tonemap", "a.exr", "-o", "out", *flags)
    assert result.exit_code == 2 and "--look" in result.stderr


def test_a_shoot_is_grouped_and_its_lone_photo_converted_as_usual(run, save):
    bracket = shoot(room(180, 240), "hand-held", np.random.default_rng(0), stops=(-2, 0, 2))
    for number, data in enumerate(bracket.files):
        save(data, f"in/{number}.jpg")
    save(images.jpeg(), "in/3.jpg")
    result = run("inverse-tonemap", "in", "-o", "out", "--bracket", "--reference", "1")
    assert result.stdout.splitlines() == [
        "Bracket of 3: 0.jpg, 1.jpg, 2.jpg -> out/0.exr",
        "Alone: 3.jpg -> out/3.exr",
        "Wrote 2 images to out",
    ]
