import io

import numpy as np
import pytest
from PIL import Image

from jobs.options import TonemapOptions
from tests.tonemap.scenes import exr


@pytest.fixture(scope="package")
def tonemap(pipeline):
    """From a scene or a file to its picture, as integers that may be subtracted."""

    def run(scene, nir=None, **options):
        data = scene if isinstance(scene, bytes) else exr(scene)
        nir = None if nir is None else exr(nir)
        outcome = pipeline.run(data, TonemapOptions(format="png", **options), nir=nir)
        return np.asarray(Image.open(io.BytesIO(outcome.image.data)), int)

    return run
