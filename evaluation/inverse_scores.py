"""How close an estimate of a scene is to the truth, and the three cameras that are scored."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from evaluation.cameras import RAMP, Response, Shot, add_noise, expose, srgb, through_jpeg
from evaluation.panoramas import Light, load_panoramas, view
from evaluation.pu21 import PU21_PEAK, WHITE, pu21
from evaluation.reference import DATA
from imaging.reading import read
from models.colour import luminance


class Camera(NamedTuple):
    clipped: float
    response: Response
    noise: float = 0
    jpeg: int | None = None

    def photograph(self, scene: Light, rng: np.random.Generator) -> Shot:
        truth = expose(scene.clip(0), self.clipped)
        light = add_noise(truth, self.noise, rng).clip(0, 1)
        codes = (255 * self.response(light)).round().astype(np.uint8)
        stored = through_jpeg(codes, self.jpeg) if self.jpeg else codes
        return Shot(stored, truth, 255 * self.response(RAMP))


CAMERAS = {
    "srgb": Camera(0.03, srgb),
    "contrasty": Camera(0.05, lambda x: (1.6 * x**0.9 / (x**0.9 + 0.6)).astype(np.float32), 0.004),
    "shoulder": Camera(0.08, lambda x: srgb(np.tanh(1.6 * x) / float(np.tanh(1.6))), 0.008, 90),
}
# It turns the darkest 0.4% of its range to black, as an editor's black point does.
CRUSHING = {"crushing": Camera(0.03, lambda x: srgb((x - 0.004).clip(0) / 0.996))}


def scenes(which: str) -> Iterator[tuple[str, Light]]:
    """`hdr-scenes`, or views of the `held-out` panoramas."""
    if which == "hdr-scenes":
        for path in sorted((DATA / which).glob("*.exr")):
            yield path.stem, read(path.read_bytes()).light.array()
    else:
        for panorama in load_panoramas(DATA / "hdr-panoramas", held_out=True):
            for yaw in range(0, 360, 60):
                yield f"{panorama.name} {yaw}", view(panorama, (256, 170), yaw=yaw, fov=85)


def shots(which: str, cameras: dict[str, Camera]) -> Iterator[tuple[str, str, Shot]]:
    rng = np.random.default_rng(0)
    for name, scene in scenes(which):
        for camera_name, camera in cameras.items():
            yield name, camera_name, camera.photograph(scene, rng)


class Scores(NamedTuple):
    pu21_psnr: float
    clipped_error: float


def matched(estimate: Tensor, shot: Shot) -> Tensor:
    """A photo does not tell absolute light, so the (H, W, 3) estimate's mid-tones are matched."""
    peak = torch.from_numpy(shot.codes).amax(-1, keepdim=True)
    ratio = luminance(torch.from_numpy(shot.truth)) / luminance(estimate)
    return estimate * ratio[(peak >= 40) & (peak <= 215)].median()


def shadow_error(estimate: Tensor, shot: Shot) -> float:
    """The mean error in PU21 units where no channel is above code 25."""
    errors = (pu21(matched(estimate, shot)) - pu21(torch.from_numpy(shot.truth))).abs()
    return float(errors[torch.from_numpy(shot.codes).amax(-1) <= 25].mean().nan_to_num())


def score(estimate: Tensor, shot: Shot) -> Scores:
    truth, peak = torch.from_numpy(shot.truth), torch.from_numpy(shot.codes).amax(-1, keepdim=True)
    estimate = matched(estimate, shot)
    psnr = -10 * ((pu21(estimate) - pu21(truth)) / PU21_PEAK).square().mean().log10()
    shown = [(WHITE * luminance(light)).clamp(0.005, 10_000) for light in (estimate, truth)]
    return Scores(float(psnr), float((shown[0] / shown[1]).log2()[peak >= 250].abs().mean()))
