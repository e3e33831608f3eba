"""Make the docs' pictures of the tone mapper from the page's samples."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.peers import Codes
from evaluation.sheets import contact_sheet
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_hdr, write_sdr
from pipeline.core import Pipeline
from pipeline.kinds import TonemapOptions

SAMPLES = Path("app/page/static/samples")
PICTURES = Path("docs/pictures")
# The column at which each view of a panorama starts.
VIEWS = {"courtyard": 30, "interior": 290}
VIEW_ROWS, VIEW_WIDTH = slice(112, 400), 448
CONTROLS: dict[str, tuple[float, ...]] = {
    "exposure": (-2, -1, 0, 1),
    "detail": (0, 0.5, 1, 2),
    "saturation": (0, 0.5, 1, 1.5),
    "steps": (1, 2, 4, 16),
    "seed": (0, 1, 2, 3),
}


def view(name: str) -> Raster:
    panorama = read((SAMPLES / f"{name}.exr").read_bytes()).light.array()
    return Raster.of(np.roll(panorama, -VIEWS[name], axis=1)[VIEW_ROWS, :VIEW_WIDTH])


def opened(data: bytes) -> Codes:
    return np.asarray(Image.open(io.BytesIO(data)))


def one_exposure(scene: Raster) -> Codes:
    light = scene.array()
    metered = Raster.of((0.18 * light / np.median(light)).clip(0, 1))
    return opened(write_sdr(metered, "png", Picture(metered)).data)


def main() -> None:
    pipeline = Pipeline.load()

    def mapped(scene: Raster, **options: Any) -> Codes:
        data = write_hdr(scene, "exr", Picture(scene)).data
        return opened(pipeline.run(data, TonemapOptions(format="png", **options)).data)

    scenes = [view(name) for name in VIEWS]
    pairs = [[("One exposure", one_exposure(x)), ("POST /tonemap", mapped(x))] for x in scenes]
    strips = [
        [(f"{name}={value}", mapped(scenes[0], **{name: value})) for value in values]
        for name, values in CONTROLS.items()
    ]
    PICTURES.mkdir(exist_ok=True)
    contact_sheet(pairs, scenes[0].size).save(PICTURES / "tonemap.jpg", quality=90)
    contact_sheet(strips, (280, 180)).save(PICTURES / "tonemap-controls.jpg", quality=85)


if __name__ == "__main__":
    main()
