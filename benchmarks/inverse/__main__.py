"""Score the inverse tone mapper beside its peers, and optionally train and score its ablations."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from benchmarks.tables import markdown
from evaluation.cameras import Shot
from evaluation.inverse_scores import CAMERAS, Scores, score
from evaluation.panoramas import Light, load_panoramas, view
from evaluation.reference import DATA, reported_scores
from evaluation.sheets import contact_sheet
from imaging.raster import Raster
from imaging.reading import read
from models.colour import srgb_decode, srgb_encode
from models.field import Render, Size
from models.inverse import Expansion, InverseToneMapper
from models.inverse.mapper import BUNDLED
from models.inverse.stack import level_of, look_up
from training.inverse import __main__ as trainer
from training.inverse.labels import classical_merge

Method = Callable[[Tensor], Tensor]
Results = dict[str, list[Scores]]


def scenes(which: str) -> Iterator[tuple[str, Light]]:
    if which == "hdr-scenes":
        for path in sorted((DATA / which).glob("*.exr")):
            yield path.stem, read(path.read_bytes()).light.array()
    else:
        for panorama in load_panoramas(DATA / "hdr-panoramas", held_out=True):
            for yaw in range(0, 360, 60):
                yield f"{panorama.name} {yaw}", view(panorama, (256, 170), yaw=yaw, fov=85)


def shots(which: str) -> Iterator[tuple[str, str, Shot]]:
    rng = np.random.default_rng(0)
    for name, scene in scenes(which):
        for camera_name, camera in CAMERAS.items():
            yield name, camera_name, camera.photograph(scene, rng)


def decoded(shot: Shot) -> Tensor:
    return srgb_decode(torch.arange(256) / 255)[torch.from_numpy(shot.codes).long()]


def expand(mapper: InverseToneMapper, photo: Tensor) -> Expansion:
    raster = Raster.of(photo.numpy())
    return mapper(torch.from_numpy(raster.sampled(*mapper.working_size(*raster.size)).array()))


def whole(renderer: Callable[[Size], Render], photo: Tensor) -> Tensor:
    height, width, _ = photo.shape
    return renderer((width, height))(photo.contiguous().clone(), slice(None))


def learned_fusion(mapper: InverseToneMapper) -> Method:
    return lambda photo: whole(expand(mapper, photo).gains.render, photo)


def response_alone(mapper: InverseToneMapper) -> Method:
    return lambda photo: _linearised(expand(mapper, photo), photo)


def classical_fusion(mapper: InverseToneMapper) -> Method:
    """The same three exposures, with the same response undone, merged by Debevec's weights."""

    def merge(photo: Tensor) -> Tensor:
        expansion = expand(mapper, photo)
        darker, brighter = expansion.exposures
        dark, bright = (whole(x.render, photo) for x in expansion.exposures)
        middle = _linearised(expansion, photo)
        return classical_merge([dark, middle, bright], [darker.stops, 0.0, brighter.stops])

    return merge


def _linearised(expansion: Expansion, photo: Tensor) -> Tensor:
    return photo * look_up(expansion.gains.table, level_of(photo))


def evaluate(methods: dict[str, Method], which: str) -> dict[str, Results]:
    results: dict[str, Results] = {name: defaultdict(list) for name in methods}
    for _, camera, shot in shots(which):
        photo = decoded(shot)
        for name, method in methods.items():
            results[name][camera].append(score(method(photo), shot))
    return results


def table(results: dict[str, Results], *, peers: bool) -> str:
    """Markdown: mean PU21-PSNR and clipped error, then PU21-PSNR by camera."""
    rows = []
    for name, by_camera in results.items():
        means = np.array([np.mean(scores, 0) for scores in by_camera.values()])
        psnr, error = means.mean(0)
        rows.append([name, f"{psnr:.2f}", f"{error:.3f}", *(f"{x:.2f}" for x in means[:, 0])])
    if peers:
        for peer in reported_scores():
            if peer["pu21_psnr"] and peer["method"] not in {"trial", *results}:
                figures = [f"{float(peer['pu21_psnr']):.2f}", peer["clipped_error"]]
                rows.append([peer["method"], *figures, *[""] * len(CAMERAS)])
    return markdown(["Method", "PU21-PSNR", "Clipped error", *CAMERAS], rows)


def ablations(weights: Path, steps: int, folder: Path) -> dict[str, Method]:
    """Short runs on the same shots with the reader of `weights`. Another seed shows their noise."""
    changes: dict[str, list[str]] = {"whole": [], "another seed": ["--seed=1"]}
    changes |= {f"no {name} block": ["--without", name] for name in trainer.BLOCKS}
    changes |= {f"no {name} loss": [f"--{name}-loss", "0"] for name in trainer.LOSSES}
    methods = {}
    for name, change in changes.items():
        out = folder / f"{steps}-{name.replace(' ', '-')}"
        trainer.main([f"--reader={weights}", f"--steps={steps}", f"--out={out}", *change])
        mapper = InverseToneMapper.load(path=out / BUNDLED.name)
        methods[f"{steps} steps, {name}"] = learned_fusion(mapper)
    return methods


def write_sheets(mapper: InverseToneMapper, which: str, folder: Path) -> None:
    """For each camera: the photo, then plain decoding, our estimate and the truth, 3 stops down."""
    rows = defaultdict(list)
    for name, camera, shot in shots(which):
        photo = decoded(shot)
        lights = {
            "plain": photo,
            "ours": learned_fusion(mapper)(photo),
            "truth": torch.from_numpy(shot.truth),
        }
        step = max(1, len(photo) // 300)
        dimmed = [(k, srgb_encode(x[::step, ::step] / 8).numpy()) for k, x in lights.items()]
        rows[camera].append([(name, shot.codes), *dimmed])
    folder.mkdir(parents=True, exist_ok=True)
    for camera, pictures in rows.items():
        contact_sheet(pictures).save(folder / f"{which}-{camera}.png")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inverse", description=__doc__)
    parser.add_argument("--weights", type=Path, default=BUNDLED)
    parser.add_argument("--on", choices=["hdr-scenes", "held-out"], default="hdr-scenes")
    parser.add_argument("--ablations", type=int, metavar="STEPS", help="train each for this long")
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets")
    arguments = parser.parse_args()

    mapper = InverseToneMapper.load(path=arguments.weights)
    methods: dict[str, Method] = {
        "Dodgeburn": learned_fusion(mapper),
        "Dodgeburn, classical merge": classical_fusion(mapper),
        "Dodgeburn, response alone": response_alone(mapper),
        "plain sRGB decoding": lambda photo: photo,
    }
    if arguments.ablations:
        methods |= ablations(arguments.weights, arguments.ablations, Path("runs/inverse-ablations"))
    print(table(evaluate(methods, arguments.on), peers=arguments.on == "hdr-scenes"))
    if arguments.sheets:
        write_sheets(mapper, arguments.on, arguments.sheets)


if __name__ == "__main__":
    main()
