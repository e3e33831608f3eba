import io

import numpy as np
import pytest
from PIL import Image

from evaluation.brackets import jpeg_of
from imaging.colour import luminance
from imaging.errors import ImageError
from imaging.metadata import Metadata
from imaging.reading import read
from pipeline.bracket_exif import stated_exposures
from pipeline.kinds import InverseOptions, TonemapOptions
from tests.bracket.scenes import codes_of, frames_of, run, scene

FILES = frames_of(scene())
TIME, APERTURE, ISO, TAKEN = 0x829A, 0x829D, 0x8827, 0x9003


@pytest.fixture(scope="module")
def picture(pipeline):
    return read(run(pipeline, FILES, TonemapOptions()).data).light.array()


def test_the_picture_is_that_of_the_merged_light(pipeline, picture):
    merged = run(pipeline, FILES, InverseOptions()).data
    in_two_jobs = read(pipeline.run(merged, TonemapOptions()).data).light.array()
    assert np.abs(picture - in_two_jobs).mean() < 0.005


def test_ultra_hdr_has_the_picture_as_its_base(pipeline, picture):
    base = read(run(pipeline, FILES, InverseOptions(format="ultrahdr")).data).base.array()
    assert np.abs(base - picture).mean() < 0.005


@pytest.mark.parametrize("format", ["ultrahdr", "png"])
@pytest.mark.parametrize("headroom", [0, 1, 3])
def test_display_formats_rise_from_the_picture(pipeline, picture, format, headroom):
    light = read(run(pipeline, FILES, InverseOptions(format=format, headroom=headroom)).data).light
    rise, truth = np.log2(luminance(light.array()) / luminance(picture)), luminance(scene())
    assert abs(np.median(rise[truth < 0.05])) < 0.05
    assert 0.45 * min(headroom, 1) - 0.05 < np.median(rise[truth > 1.5]) < headroom + 0.05


def test_strength_scales_the_rise_and_a_look_is_refused(pipeline, picture):
    flat = run(pipeline, FILES, InverseOptions(format="png", strength=0))
    assert np.abs(read(flat.data).light.array() - picture).mean() < 0.01
    look = pipeline.run(FILES[1], InverseOptions()).look
    with pytest.raises(ImageError, match="Leave `look` out"):
        run(pipeline, FILES, InverseOptions(look=look))


def test_the_stack_is_the_merge_at_the_outer_exposures(pipeline):
    darker, brighter = run(pipeline, FILES, InverseOptions(stack=True)).stack
    assert (darker.stops, brighter.stops) == pytest.approx((-2, 2), abs=0.03)
    for exposure, file in ((darker, FILES[0]), (brighter, FILES[2])):
        assert np.abs(read(exposure.data).light.array() - read(file).light.array()).mean() < 0.02


@pytest.mark.parametrize(("reference", "second"), [(None, 1), (3, 2)])
def test_the_metadata_is_the_reference_frames(pipeline, reference, second):
    files = [
        jpeg_of(codes_of(scene(), 2 * n - 2), taken=f"2020:01:01 10:00:0{n}") for n in range(3)
    ]
    result = run(pipeline, files, TonemapOptions(reference=reference, max_size=90))
    shown = Image.open(io.BytesIO(result.data))
    assert shown.size == (90, 60)
    assert shown.getexif().get_ifd(0x8769)[TAKEN] == f"2020:01:01 10:00:0{second}"


def test_a_damaged_frame_is_named(pipeline):
    with pytest.raises(ImageError, match=r"^2\.jpg: The JPEG file is damaged"):
        run(pipeline, [FILES[0], FILES[1][:5000]], TonemapOptions())


def test_exif_exposure_counts_time_aperture_and_sensitivity():
    captures = [
        {TIME: 1, APERTURE: 4, ISO: 100},
        {TIME: 2, APERTURE: 2, ISO: (400, 0)},
        {TIME: 0, APERTURE: 4, ISO: 100},
        {TIME: "long"},
    ]
    first, second, *others = stated_exposures([Metadata(capture=x) for x in captures])
    assert second - first == pytest.approx(5)
    assert others == [None, None]
