import imagecodecs
import numpy as np
import pytest

from imaging.errors import ImageError
from imaging.reading import glance, read
from tests.imaging.scenes import assert_same_light, codes, photo, saved, scene, srgb
from tests.imaging.test_gain_maps import glowing


@pytest.mark.parametrize(
    "data", [photo(), photo(orientation=6), glowing(photo()).data], ids=range(3)
)
def test_a_small_copy_of_a_jpeg_needs_no_full_decoding(data, monkeypatch):
    whole, drafted = read(data).light, read(data, enough=24).light
    with monkeypatch.context() as patch:
        patch.setattr(imagecodecs, "jpeg_decode", None)
        assert_same_light(drafted.fitted(20).array(), whole.fitted(20).array(), 0.06)
        assert drafted.sampled(12, 8).array().shape == (8, 12, 3)
    assert drafted.draft.size == (24, 16)
    np.testing.assert_array_equal(drafted.array(), whole.array())


def test_a_draft_is_never_shifted_by_a_remainder():
    assert read(saved(codes(scene(1, 98, 64)), "JPEG"), enough=8).light.draft.size == (49, 32)


@pytest.mark.parametrize("end", [b"", b"\xff\xd9"])
@pytest.mark.parametrize("enough", [12, 24, 48])
def test_a_draft_still_finds_a_file_cut_off(end, enough):
    with pytest.raises(ImageError, match="cut off"):
        read(photo()[:-300] + end, enough=enough)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_glance_is_small_upright_and_has_the_exposure(format):
    samples, metadata = glance(photo(format, 6, {0x8769: {0x8827: 400}}), 24)
    assert np.abs(samples - 255 * srgb(scene(1, 24, 16))).mean() < 3
    assert metadata.capture[0x8827] == 400


def test_stored_codes_and_their_table_give_the_light():
    picture = read(photo("PNG"))
    light = picture.stored.table[picture.stored.samples, [0, 1, 2]]
    np.testing.assert_array_equal(light, picture.light.array())
