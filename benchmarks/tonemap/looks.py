"""How well a look holds pictures together, in levels of 255."""

import numpy as np

from benchmarks.tonemap.jobs import Job, levels_apart, luma
from imaging.raster import Floats

HEADER = ("", "With its own look", "Two views, in the middle fifth", "Darker at two stops less")
VIEW_SHARE = 0.7


def rows(job: Job, scenes: list[Floats]) -> list[list[str]]:
    measured = np.array([_measures(job, scene) for scene in scenes])
    worst = [*measured[:, :2].max(0), measured[:, 2].min()]
    return [
        [name, *(f"{x:.1f}" for x in values)]
        for name, values in (("Mean", measured.mean(0)), ("Worst scene", worst))
    ]


def _measures(job: Job, scene: Floats) -> tuple[float, float, float]:
    whole, look = job.with_look(scene)
    width = scene.shape[1]
    view = round(VIEW_SHARE * width)
    start, stop, skipped = 2 * width // 5, 3 * width // 5, width - view
    left = job(scene[:, :view], look=look)[:, start:stop]
    right = job(scene[:, skipped:], look=look)[:, start - skipped : stop - skipped]
    darker = luma(whole).mean() - luma(job(scene / np.float32(4), look=look)).mean()
    return levels_apart(job(scene, look=look), whole), levels_apart(left, right), darker
