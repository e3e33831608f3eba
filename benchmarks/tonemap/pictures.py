"""Make the docs' pictures of the tone mapper from the page's samples."""

from pathlib import Path

import numpy as np
import torch

from benchmarks.peers import Codes
from benchmarks.tonemap.jobs import Job
from evaluation.sheets import contact_sheet
from imaging.raster import Floats
from imaging.reading import read
from models.colour import srgb_encode
from pipeline.core import Pipeline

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


def view(name: str) -> Floats:
    panorama = read((SAMPLES / f"{name}.exr").read_bytes()).light.array()
    return np.roll(panorama, -VIEWS[name], axis=1)[VIEW_ROWS, :VIEW_WIDTH]


def one_exposure(scene: Floats) -> Codes:
    metered = torch.from_numpy(0.18 * scene / np.median(scene)).clamp(0, 1)
    return (255 * srgb_encode(metered)).round().byte().numpy()


def main() -> None:
    job = Job(Pipeline.load().tone_mapper)
    scenes = [view(name) for name in VIEWS]
    pairs = [[("One exposure", one_exposure(x)), ("POST /tonemap", job(x))] for x in scenes]
    strips = [
        [(f"{name}={value}", job(scenes[0], **{name: value})) for value in values]
        for name, values in CONTROLS.items()
    ]
    PICTURES.mkdir(exist_ok=True)
    contact_sheet(pairs, scenes[0].shape[1::-1]).save(PICTURES / "tonemap.jpg", quality=90)
    contact_sheet(strips, (280, 180)).save(PICTURES / "tonemap-controls.jpg", quality=85)


if __name__ == "__main__":
    main()
