import csv

import numpy as np
import pytest

from imaging.reading import read
from tests.imaging.scenes import WEIGHTS, light_of, stops_apart

# The table's luminance covers only the stored pixels inside the display window.
STORED_PIXELS = {"t07.exr": (40, 40), "t15.exr": (40, 40), "t08.exr": (40, 30)}


def light(shared, name):
    return light_of((shared / "data/formats" / name).read_bytes())


def test_every_file_has_its_expected_size_kind_and_luminance(shared, subtests):
    with (shared / "data/formats/expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        with subtests.test(row["file"]):
            data = (shared / "data/formats" / row["file"]).read_bytes()
            luminance = light_of(data) @ WEIGHTS.astype("f4")
            assert luminance.shape == (int(row["height"]), int(row["width"]))
            if "inverse" in row["endpoint"]:
                decoded = read(data)
                assert not decoded.hdr
                assert decoded.has_gain_map == (";" in row["endpoint"])
            if row["file"] in STORED_PIXELS:
                top, left = STORED_PIXELS[row["file"]]
                luminance = luminance[top : top + 300, left : left + 400]
            if row["lum_median"]:
                wanted = [float(row["lum_median"]), float(row["lum_p99_9"])]
                found = np.percentile(luminance, [50, 99.9]).tolist()
                assert found == pytest.approx(wanted, rel=0.03, abs=0.001)


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("XYZ.exr", "Rec709_YC.exr"),
        ("made_half_planar.tif", "made_dwaa_float.exr"),
        ("made_half_planar.tif", "made_exposure.hdr"),
        ("made_half_planar.tif", "made_xyze.hdr"),
        ("made_half_planar.tif", "made_pq_cicp.png"),
        ("made_half_planar.tif", "made_hlg.avif"),
        ("made_half_planar.tif", "made_ultrahdr_orient6.jpg"),
        ("pizza-rgb8-srgb.jpg", "pizza-rgb8-displayp3.jpg"),
        ("pizza-rgb8-srgb.jpg", "pizza-rgb8-adobergb.jpg"),
        ("pizza-rgb8-srgb.jpg", "pizza-rgb8-displayp3-vp8x.webp"),
        ("seine_sdr_gainmap_srgb.jpg", "seine_sdr_gainmap_srgb.avif"),
    ],
)
def test_one_scene_gives_one_result_whatever_it_was_saved_as(shared, reference, name):
    apart = stops_apart(light(shared, name), light(shared, reference))
    assert np.median(apart, axis=(0, 1)).max() < 0.08


def test_apples_headroom_is_a_ratio_and_not_stops(shared):
    luminance = light(shared, "apple_gainmap_new.jpg") @ WEIGHTS
    assert np.percentile(luminance, 99.9) == pytest.approx(2.09, rel=0.03)
