"""The pictures of docs/inverse-tone-mapping.md, from panoramas that training never saw."""

import sys

import numpy as np
import torch

from benchmarks.inverse.scenes import estimate as learned_fusion
from evaluation.cameras import decoded
from evaluation.inverse_scores import CAMERAS
from evaluation.panoramas import load_panoramas, view
from evaluation.reference import DATA
from evaluation.sheets import contact_sheet
from models.colour import srgb_encode
from models.inverse import InverseToneMapper

SIZE = (270, 180)
# Panorama, yaw, camera.
VIEWS = [
    ("hotel_room_1k", 45, "srgb"),
    ("hansaplatz_1k", 0, "shoulder"),
    ("spaichingen_hill_1k", 36, "contrasty"),
    ("blouberg_sunrise_2_1k", 36, "shoulder"),
]


def main(path: str) -> None:
    panoramas = {p.name: p for p in load_panoramas(DATA / "hdr-panoramas", held_out=True)}
    estimate, rng = learned_fusion(InverseToneMapper.load()), np.random.default_rng(0)
    rows = []
    for name, yaw, camera in VIEWS:
        shot = CAMERAS[camera].photograph(view(panoramas[name], SIZE, yaw=yaw, fov=95), rng)
        photo, truth = decoded(shot), torch.from_numpy(shot.truth)
        scene = estimate(photo)
        lights = {
            f"photo ({camera})": photo,
            "plain, -2 stops": photo / 4,
            "Dodgeburn, -2 stops": scene / 4,
            "Dodgeburn, -4 stops": scene / 16,
            "truth, -4 stops": truth * (scene / truth).median() / 16,
        }
        rows.append([(caption, srgb_encode(x).numpy()) for caption, x in lights.items()])
    contact_sheet(rows, SIZE).save(path, quality=88)


if __name__ == "__main__":
    main(sys.argv[1])
