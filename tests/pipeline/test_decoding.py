from unittest.mock import Mock

import numpy as np
import pytest

from imaging.errors import AlreadyHdrError
from imaging.reading import read
from pipeline.core import Pipeline
from pipeline.decoding import Decoder
from pipeline.inputs import InputFile
from pipeline.kinds import InverseOptions, TonemapOptions
from tests.page import images
from tests.tonemap.scenes import exr, room

SCENE = exr(room(90, 120))


def test_a_kept_upload_is_decoded_again_only_if_it_is_read_differently():
    decoder, kept = Decoder(), InputFile(SCENE, identity="a")
    first = decoder(kept, TonemapOptions(), 10**6, 60)
    assert decoder(InputFile(SCENE), TonemapOptions(), 10**6, 60) is not first
    assert decoder(kept, TonemapOptions(exposure=1), 10**6, 60) is first
    assert decoder(kept, TonemapOptions(input_primaries="acescg"), 10**6, 60) is not first


def test_a_kept_bracket_is_merged_again_only_for_another_view():
    decoder, merge = Decoder(), Mock(return_value=(read(SCENE), []))
    kept = [InputFile(b"", identity=name) for name in "ab"]
    for options in (TonemapOptions(), TonemapOptions(detail=2)):
        decoder.merged(kept, options, merge)
    assert merge.call_count == 1
    decoder.merged(kept, TonemapOptions(reference=2), merge)
    for _ in range(2):
        decoder.merged([InputFile(b"")] * 2, TonemapOptions(), merge)
    assert merge.call_count == 4


def test_a_draft_changes_no_pixel_of_the_result():
    plain, drafted = (Decoder()(InputFile(SCENE), TonemapOptions(), 10**6, x) for x in (None, 60))
    for size in (60, None):
        np.testing.assert_array_equal(*(x.light.fitted(size).array() for x in (plain, drafted)))


def test_of_a_huge_scene_the_draft_is_remembered_and_the_rest_can_still_be_had(monkeypatch):
    monkeypatch.setattr("pipeline.decoding.MOST_REMEMBERED_PIXELS", 100)
    decoder, kept = Decoder(), InputFile(SCENE, identity="a")
    first, again = (decoder(kept, TonemapOptions(), 10**6, 60).light for _ in range(2))
    assert again.draft is first.draft is not None
    np.testing.assert_array_equal(again.array(), first.array())


@pytest.mark.parametrize(
    ("change", "runs"),
    [
        ({"exposure": 1, "saturation": 0.5}, 1),
        ({"detail": 2}, 2),
        ({"metering": "even"}, 2),
        ({"input_primaries": "acescg"}, 2),
    ],
)
def test_a_kept_upload_is_modelled_again_only_if_that_would_differ(change, runs, pipeline):
    mapper = Mock(wraps=pipeline.tone_mapper, backbone=pipeline.tone_mapper.backbone, version="")
    own, kept = Pipeline(mapper), [InputFile(SCENE, identity="a")]
    own.run(kept, TonemapOptions())
    again = own.run(kept, options := TonemapOptions(**change))
    assert mapper.call_count == runs
    assert again.data == pipeline.run(SCENE, options).data


def test_the_result_says_what_the_input_was_taken_to_be(pipeline):
    taken = pipeline.run(SCENE, TonemapOptions(input_primaries="acescg")).input
    assert (taken.primaries, taken.primaries_from, taken.transfer) == ("acescg", "option", "linear")


def test_a_photo_declared_as_pq_is_hdr(pipeline):
    with pytest.raises(AlreadyHdrError):
        pipeline.run(images.jpeg(), InverseOptions(input_transfer="pq"))
