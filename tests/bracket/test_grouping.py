import subprocess
import sys

import numpy as np
import pytest

from cli.grouping import find_brackets
from evaluation.brackets import jpeg_of
from tests.bracket.scenes import codes_of, dng, scene
from tests.page import images


def shots(folder, *described, exif=True):
    """Each is a scene's seed, the stops, and the second at which it was taken."""
    paths = []
    for number, (seed, stops, second) in enumerate(described, 8):
        tags = (
            (2.0**stops / 64, f"2020:01:01 10:{second // 60:02}:{second % 60:02}") if exif else ()
        )
        paths.append(folder / f"shot{number}.jpg")
        paths[-1].write_bytes(jpeg_of(np.roll(codes_of(scene(seed), stops), number, 1), *tags))
    return paths


def bracket(seed, second, stops=(0, -2, 2)):
    return [(seed, x, second + n) for n, x in enumerate(stops)]


@pytest.mark.parametrize("exif", [True, False])
@pytest.mark.parametrize(
    ("described", "sizes"),
    [
        ([*bracket(0, 0), (1, 1, 3), *bracket(2, 4, (-2, -1, 0, 1, 2))], [3, 1, 5]),
        ([*bracket(0, 0), *bracket(0, 3)], [3, 3]),
        (bracket(0, 0, (0, 0, 0)), [1, 1, 1]),
        (bracket(0, 0, np.arange(-4, 4.5, 0.5)), [15, 2]),
    ],
    ids=["scenes", "repeated", "burst", "too many"],
)
def test_a_shoot_is_grouped(tmp_path, exif, described, sizes):
    paths = shots(tmp_path, *described, exif=exif)
    groups = find_brackets(paths)
    assert [len(x) for x in groups] == sizes
    assert [path for group in groups for path in group] == paths


def test_a_pause_ends_a_bracket(tmp_path):
    paths = shots(tmp_path, (0, 1, 0), *bracket(0, 30), (0, -1, 900))
    assert find_brackets(paths) == [paths[:1], paths[1:4], paths[4:]]


def test_twins_in_another_format_and_other_files_stay_apart(tmp_path):
    photos = shots(tmp_path, *bracket(0, 0), exif=False)
    raws = [path.with_suffix(".dng") for path in photos]
    for path, stops in zip(raws, (0, -2, 2), strict=True):
        path.write_bytes(dng(scene() * 2.0**stops))
    others = [tmp_path / name for name in ("shot9a.exr", "shot9b.jpg", "shot9c.jpg")]
    others[0].write_bytes(images.exr())
    others[1].write_bytes(photos[0].read_bytes()[:3000])
    groups = find_brackets([*photos, *raws, *others])
    assert groups == [photos, raws, *([x] for x in others)]


def test_grouping_needs_no_torch():
    check = "import sys, cli.grouping; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
