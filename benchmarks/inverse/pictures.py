"""The pictures of docs/inverse-tone-mapping.md, all of CC0 scenes."""

import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import torch
from PIL import Image

from benchmarks.inverse.jobs import light, run
from evaluation.cameras import decoded
from evaluation.gain_maps import gain_between
from evaluation.inverse_scores import CAMERAS
from evaluation.panoramas import load_panoramas, view
from evaluation.reference import DATA
from evaluation.sheets import contact_sheet
from models.colour import srgb_encode
from pipeline.core import Pipeline

SIZE = (270, 180)
# Panorama, yaw, camera. Training saw none of these places.
VIEWS = [
    ("hotel_room_1k", 45, "srgb"),
    ("hansaplatz_1k", 0, "shoulder"),
    ("spaichingen_hill_1k", 36, "contrasty"),
    ("blouberg_sunrise_2_1k", 36, "shoulder"),
]
SAMPLES = [Path("app/page/static/samples", f"{name}.jpg") for name in ("sunset", "city", "coffee")]


def scenes(pipeline: Pipeline) -> Image.Image:
    panoramas = {p.name: p for p in load_panoramas(DATA / "hdr-panoramas", held_out=True)}
    rng, rows = np.random.default_rng(0), []
    for name, yaw, camera in VIEWS:
        shot = CAMERAS[camera].photograph(view(panoramas[name], SIZE, yaw=yaw, fov=95), rng)
        photo, truth = torch.from_numpy(decoded(shot.codes)), torch.from_numpy(shot.truth)
        scene = light(run(pipeline, shot.codes))
        lights = {
            f"photo ({camera})": photo,
            "plain, -2 stops": photo / 4,
            "Dodgeburn, -2 stops": scene / 4,
            "Dodgeburn, -4 stops": scene / 16,
            "truth, -4 stops": truth * (scene / truth).median() / 16,
        }
        rows.append([(caption, srgb_encode(x).numpy()) for caption, x in lights.items()])
    return contact_sheet(rows, SIZE)


def lifts(pipeline: Pipeline) -> Image.Image:
    """Two stops down, an ordinary screen has the room that an HDR one has above white."""
    rows = []
    for path in SAMPLES:
        codes = iio.imread(path)
        photo, shown = torch.from_numpy(decoded(codes)), light(run(pipeline, codes, format="png"))
        pictures = {
            "The photo": srgb_encode(photo),
            "The photo, 2 stops down": srgb_encode(photo / 4),
            "Its HDR, 2 stops down": srgb_encode(shown / 4),
            "The rise, 0 to 3 stops": gain_between(photo, shown) / 3,
        }
        rows.append([(caption, x.numpy()) for caption, x in pictures.items()])
    return contact_sheet(rows, (330, 220))


def main(folder: Path) -> None:
    pipeline = Pipeline.load()
    for name, sheet in (("inverse-tonemap", scenes), ("inverse-lift", lifts)):
        iio.imwrite(folder / f"{name}.jpg", np.asarray(sheet(pipeline)), quality=88)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
