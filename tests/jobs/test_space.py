import io

import numpy as np
import pytest
from PIL import Image
from starlette.datastructures import Headers

from app.preferences import preferred_format
from jobs.space import most_result_bytes
from pipeline.kinds import KINDS

SIDE = 384


@pytest.fixture(scope="module")
def noise():
    file = io.BytesIO()
    pixels = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE, 4), np.uint8)
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "format"), [(kind, format) for kind in KINDS for format in KINDS[kind].formats]
)
def test_even_noise_fits_what_is_promised_and_has_the_type_that_accept_names(
    pipeline, noise, kind, format
):
    extra = {"steps": 1} if kind == "tonemap" else {"stack": True}
    for quality in (92, 100):
        options = KINDS[kind].parse({"format": format, "quality": quality, **extra})
        result = pipeline.run(noise, options)
        for_pixels = most_result_bytes(SIDE, SIDE, options) - most_result_bytes(1, 1, options)
        assert sum(file.size for file in result.files.values()) < for_pixels + 10_000
    chosen = preferred_format(Headers({"accept": result.media_type}), KINDS[kind])
    assert chosen == format or (kind, format) in {("tonemap", "png16"), ("tonemap", "ultrahdr")}
