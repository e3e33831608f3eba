"""Linear formats against the scenes that simulated cameras photographed."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.inverse.jobs import fusing, light, run, using
from benchmarks.tables import markdown
from evaluation.cameras import Codes, decoded
from evaluation.inverse_scores import CAMERAS, CRUSHING, score, shadow_error, shots
from evaluation.reference import reported_scores
from evaluation.sheets import contact_sheet
from models.colour import srgb_encode
from models.inverse import InverseToneMapper
from models.inverse.mapper import BUNDLED
from pipeline.core import Pipeline
from training.inverse import __main__ as trainer
from training.inverse.labels import classical_merge

Method = Callable[[Codes], Tensor]


def estimate(pipeline: Pipeline) -> Method:
    return lambda codes: light(run(pipeline, codes))


def methods(pipeline: Pipeline) -> dict[str, Method]:
    photo_alone = fusing(pipeline, darker=False, brighter=False)

    def classical(codes: Codes) -> Tensor:
        result = run(photo_alone, codes, stack=True, quality=100)
        darker, brighter = result.stack
        exposures = [light(x) for x in (darker, result, brighter)]
        return classical_merge(exposures, [darker.stops, 0.0, brighter.stops])

    return {
        "Dodgeburn": estimate(pipeline),
        "without the brighter exposure": estimate(fusing(pipeline, darker=True, brighter=False)),
        "without the darker exposure": estimate(fusing(pipeline, darker=False, brighter=True)),
        "without either": estimate(photo_alone),
        "the returned JPEGs, merged classically": classical,
        "plain sRGB decoding": lambda codes: torch.from_numpy(decoded(codes)),
    }


def ablations(pipeline: Pipeline, weights: Path, steps: int, folder: Path) -> dict[str, Method]:
    """Short runs on the same shots with the reader of `weights`. Another seed shows their noise."""
    changes: dict[str, list[str]] = {"whole": [], "another seed": ["--seed=1"]}
    changes |= {f"no {name} block": ["--without", name] for name in trainer.BLOCKS}
    changes |= {f"no {name} loss": [f"--{name}-loss", "0"] for name in trainer.LOSSES}
    trained = {}
    for name, change in changes.items():
        out = folder / f"{steps}-{name.replace(' ', '-')}"
        given = [f"--reader={weights}", "--stages=stack", f"--steps={steps}", f"--out={out}"]
        trainer.main([*given, *change])
        mapper = InverseToneMapper.load(path=out / BUNDLED.name)
        trained[f"{steps} steps, {name}"] = estimate(using(pipeline, mapper))
    return trained


def table(methods: dict[str, Method], which: str) -> str:
    """Mean PU21-PSNR and clipped error, PU21-PSNR by camera, and the error in crushed shadows."""
    scores, crushed = defaultdict(list), defaultdict(list)
    for _, _, shot in shots(which, CAMERAS):
        for name, method in methods.items():
            scores[name].append(score(method(shot.codes), shot))
    for _, _, shot in shots(which, CRUSHING):
        for name, method in methods.items():
            crushed[name].append(shadow_error(method(shot.codes), shot))
    rows = []
    for name in methods:
        by_camera = np.reshape(scores[name], (-1, len(CAMERAS), 2)).mean(0)
        psnr, error = by_camera.mean(0)
        others = [*by_camera[:, 0], np.mean(crushed[name])]
        rows.append([name, f"{psnr:.2f}", f"{error:.3f}", *(f"{x:.2f}" for x in others)])
    for peer in reported_scores() if which == "hdr-scenes" else []:
        if peer["pu21_psnr"] and peer["method"] not in {"trial", *methods}:
            figures = [f"{float(peer['pu21_psnr']):.2f}", peer["clipped_error"]]
            rows.append([peer["method"], *figures, *[""] * (len(CAMERAS) + 1)])
    return markdown(["Method", "PU21-PSNR", "Clipped error", *CAMERAS, "Shadow error"], rows)


def write_sheets(pipeline: Pipeline, which: str, folder: Path) -> None:
    """For each camera: the photo, then plain decoding, our estimate and the truth, 3 stops down."""
    rows = defaultdict(list)
    for name, camera, shot in shots(which, CAMERAS):
        lights = {
            "plain": torch.from_numpy(decoded(shot.codes)),
            "ours": estimate(pipeline)(shot.codes),
            "truth": torch.from_numpy(shot.truth),
        }
        step = max(1, len(shot.codes) // 300)
        dimmed = [(k, srgb_encode(x[::step, ::step] / 8).numpy()) for k, x in lights.items()]
        rows[camera].append([(name, shot.codes), *dimmed])
    folder.mkdir(parents=True, exist_ok=True)
    for camera, pictures in rows.items():
        contact_sheet(pictures).save(folder / f"{which}-{camera}.png")
