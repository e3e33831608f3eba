import imageio.v3 as iio
import pytest

from pipeline.inputs import InputFile
from pipeline.kinds import TonemapOptions
from tests.tonemap.scenes import exr


@pytest.fixture(scope="package")
def tonemap(pipeline):
    """From a scene or a file to its picture, as integers that may be subtracted."""

    def run(scene, nir=None, **options):
        data = scene if isinstance(scene, bytes) else exr(scene)
        inputs = [InputFile(data)] + ([] if nir is None else [InputFile(exr(nir), "nir")])
        outcome = pipeline.run(inputs, TonemapOptions(format="png", **options))
        return iio.imread(outcome.data).astype(int)

    return run
