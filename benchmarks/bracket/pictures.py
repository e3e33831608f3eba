"""The picture of docs/brackets.md, from one of the page's CC0 samples."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.bracket.peers import by_correlation, debevec, decoded
from evaluation.brackets import shoot
from evaluation.panoramas import Panorama, view
from evaluation.sheets import contact_sheet
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from imaging.writing import write_hdr
from pipeline.core import Pipeline
from pipeline.inputs import InputFile
from pipeline.kinds import TonemapOptions

SAMPLE = Path("app/page/static/samples/courtyard.exr")
SIZE, YAW, STOPS = (390, 260), 0, (-2, 0, 2)


def main(path: str) -> None:
    panorama = Panorama(SAMPLE.stem, read(SAMPLE.read_bytes()).light.array())
    scene = view(panorama, SIZE, yaw=YAW, fov=105)
    files = shoot(scene, "hand-held", np.random.default_rng(0), stops=STOPS).files
    theirs = Raster.of(debevec(by_correlation, files, STOPS))
    sources: dict[str, bytes | list[InputFile]] = {
        "the middle frame alone, tone mapped": files[1],
        "OpenCV's merge (ECC, Debevec), tone mapped": write_hdr(
            theirs, "exr", Picture(theirs)
        ).data,
        "Dodgeburn": [InputFile(x) for x in files],
    }
    pipeline = Pipeline.load()
    results = decoded([pipeline.run(x, TonemapOptions()).data for x in sources.values()])
    frames = zip((f"{stops:+} stops" for stops in STOPS), decoded(files), strict=True)
    rows = [list(frames), list(zip(sources, results, strict=True))]
    contact_sheet(rows, SIZE).save(path, quality=88)


if __name__ == "__main__":
    main(sys.argv[1])
