import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imaging.raster import Raster


def noise(width, height):
    return np.random.default_rng(0).random((height, width, 3), "f4")


@given(st.integers(1, 40), st.integers(1, 90), st.integers(1, 9))
def test_shrinking_is_the_area_average_whatever_the_strip_height(width, height, strip_height):
    raster = Raster.of(noise(40, 90))
    raster.strip_height = strip_height
    wanted = cv2.resize(noise(40, 90), (width, height), interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(raster.resized(width, height).array(), wanted, atol=2e-3)


def test_sampling_picks_the_middle_pixels_and_computes_no_other_rows():
    image, asked = noise(40, 90), []
    raster = Raster.of(image).mapped(lambda strip, rows: asked.append(rows.start) or strip)
    np.testing.assert_array_equal(raster.sampled(8, 10).array(), image[4::9, 2::5])
    assert sorted(asked) == list(range(4, 90, 9))


def test_enlarging_keeps_a_flat_image_flat():
    flat = Raster.of(np.full((3, 2, 3), 5, "f4"))
    np.testing.assert_allclose(flat.resized(17, 40).array(), 5, rtol=1e-5)


@pytest.mark.parametrize(
    ("max_size", "size"), [(None, (300, 4)), (999, (300, 4)), (150, (150, 2)), (10, (10, 1))]
)
def test_fitting_only_shrinks_and_leaves_at_least_a_pixel(max_size, size):
    raster = Raster.of(noise(300, 4))
    fitted = raster.fitted(max_size)
    assert fitted.size == size
    assert (fitted is raster) == (size == raster.size)


def test_changing_a_strip_does_not_change_the_image():
    raster = Raster.of(noise(4, 4))
    raster.rows(slice(None))[:] = 0
    np.testing.assert_array_equal(raster.array(), noise(4, 4))


def test_strips_cover_the_image_in_order_and_may_run_a_strip_loop_themselves():
    raster = Raster.of(noise(1000, 500))
    found = raster.each_strip(lambda _, rows: raster.array()[rows])
    assert len(found) > 2
    np.testing.assert_array_equal(np.concatenate(found), noise(1000, 500))


def test_an_error_in_one_strip_reaches_the_caller():
    def cancel(strip, rows):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        Raster.of(noise(1000, 500)).each_strip(cancel)
