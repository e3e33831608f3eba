from io import BytesIO

import pytest

from imaging.errors import ImageError
from pipeline.admission import OpenFile, admit
from pipeline.kinds import InverseOptions
from tests.page import images
from tests.service.deployment import png


def frames(*files):
    return [OpenFile(BytesIO(data), filename=f"{n}.png") for n, data in enumerate(files, 1)]


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ([png(size=9), png(), png()], {}, "1.png: It is 9x9, and 2.png is 8x8"),
        ([png()] * 16, {}, "16.png: A bracket has at most 15"),
        ([png(), images.exr()], {}, "2.png: It is already HDR"),
        ([png(), b""], {}, "2.png: The file is empty"),
        ([png(), png()], {"reference": 3}, "reference=3"),
    ],
)
def test_a_bracket_that_cannot_be_merged_is_refused_by_name(files, options, words):
    with pytest.raises(ImageError, match=words):
        admit(frames(*files), InverseOptions(**options), 10**6)
