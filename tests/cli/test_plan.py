from pathlib import Path

import click
import pytest

from cli.plan import make_plan
from pipeline.kinds import KINDS


def names(*inputs, output="out"):
    plan = make_plan(KINDS["tonemap"], inputs, output, None)
    return {str(task.source): str(task.target) for task in plan.tasks}


def test_a_folder_keeps_its_layout_and_only_its_images_count(save):
    save(b"", "in/a.EXR", "in/day 2/b.v2.hdr", "in/notes.txt", "in/._a.EXR", "in/.cache/c.exr")
    assert names("in") == {"in/a.EXR": "out/a.jpg", "in/day 2/b.v2.hdr": "out/day 2/b.v2.jpg"}


def test_a_pattern_is_expanded_unless_a_file_has_that_name(save, tmp_path):
    save(b"", "in/a/x.exr", "in/b/x.exr", "shot[1].exr", "shot1.exr", "set[2]/y.exr")
    assert names("in/**/*.exr") == {"in/a/x.exr": "out/a/x.jpg", "in/b/x.exr": "out/b/x.jpg"}
    assert list(names(f"{tmp_path}/in/a/*").values()) == ["out/x.jpg"]
    assert list(names("shot[1].exr", "set[2]")) == ["shot[1].exr", "set[2]/y.exr"]


def test_namesakes_keep_their_endings_and_a_repeat_counts_once(save):
    save(b"", "a.exr", "A.hdr", "b.exr")
    assert sorted(names("a.exr", "A.hdr", "b.exr", "./b.exr").values()) == [
        "out/A.hdr.jpg",
        "out/a.exr.jpg",
        "out/b.jpg",
    ]


def test_namesakes_from_several_folders_keep_those(save):
    save(b"", "in/a/x.exr", "in/b/x.exr")
    assert list(names("in/a/x.exr", "in/b/x.exr").values()) == ["out/a/x.jpg", "out/b/x.jpg"]


def test_earlier_results_inside_the_folder_are_no_inputs(save):
    save(b"", "a.exr", "out/a.jpg")
    assert names(".") == {"a.exr": "out/a.jpg"}


@pytest.mark.parametrize(
    ("kind", "output", "asked", "format"),
    [
        ("tonemap", "x.JPEG", None, "jpeg"),
        ("tonemap", "x.jpg", "ultrahdr", "ultrahdr"),
        ("tonemap", "x.png", "png16", "png16"),
        ("tonemap", "x.tiff", None, "tiff"),
        ("tonemap", "v1.2/", None, "jpeg"),
        ("inverse-tonemap", "x.jpg", None, "ultrahdr"),
        ("inverse-tonemap", "folder", None, "exr"),
    ],
)
def test_the_format_follows_the_ending(kind, output, asked, format):
    assert make_plan(KINDS[kind], ["a"], output, asked).format == format


@pytest.mark.parametrize(
    ("inputs", "output", "asked", "words"),
    [
        (["a.exr"], "x.gif", None, "writes no .gif"),
        (["a.exr"], "x.jpg", "png", "ends in .png"),
        (["*.exr"], "x.jpg", None, "Give a folder"),
    ],
)
def test_an_output_that_does_not_fit_is_refused(save, inputs, output, asked, words):
    save(b"", "a.exr", "b.exr")
    with pytest.raises(click.UsageError, match=words):
        make_plan(KINDS["tonemap"], inputs, output, asked)


def test_links_that_lead_in_circles_are_followed_once(save):
    save(b"", "in/day/a.exr", "elsewhere/b.exr")
    for link, target in (
        ("in/x", "."),
        ("in/y", "."),
        ("in/alias", "day"),
        ("in/z", "../elsewhere"),
    ):
        Path(link).symlink_to(target)
    expected = {"in/day/a.exr": "out/day/a.jpg", "in/z/b.exr": "out/z/b.jpg"}
    assert names("in") == names("in/**/*.exr") == expected


def test_a_folder_is_taken_in_natural_order(save):
    save(b"", "f10.jfif", "f2.jpe", "f1.insp")
    assert list(names(".")) == ["f1.insp", "f2.jpe", "f10.jfif"]
