"""Our Ultra HDR against the gain maps that phones made for the same photos."""

import torch

from benchmarks.inverse.jobs import by_libultrahdr, fusing
from benchmarks.tables import markdown
from evaluation.gain_maps import MapSums, gain_between, phone_photos
from evaluation.reference import DATA
from models.colour import luminance
from pipeline.core import Pipeline
from pipeline.kinds import InverseOptions


def table(pipeline: Pipeline) -> str:
    methods = {
        "Dodgeburn": (pipeline, 1),
        "the lift alone": (fusing(pipeline, darker=False, brighter=False), 1),
        "`strength=0`": (pipeline, 0),
    }
    rows = []
    for name, (method, strength) in methods.items():
        options, sums = InverseOptions(format="ultrahdr", strength=strength), []
        for photo in phone_photos(DATA / "phone-photos" / "test"):
            light, ours = (
                photo.light(),
                by_libultrahdr(method.run(photo.path.read_bytes(), options)),
            )
            maps = gain_between(light, ours), photo.gain(), luminance(light)
            sums.append(MapSums.of(*(x.reshape(1, -1) for x in maps)))
        error, found, moved = MapSums(*map(torch.cat, zip(*sums, strict=True))).scores()
        rows.append([name, f"{error:.3f}", f"{found:.0%}", f"{moved:.2f}"])
    return markdown(["Method", "Map error", "Lift found", "Shadows moved"], rows)
