"""Train the inverse tone mapper: first its response reader, then the exposures and their fusion."""

import argparse
from dataclasses import fields, replace
from pathlib import Path

import torch

from evaluation.reference import DATA
from models.inverse.network import Architecture, StackNetwork
from models.weights import read_weights
from training.inverse.critics import PerceptualLoss
from training.inverse.recipe import LossWeights, StackRecipe
from training.inverse.response import ResponseRecipe, survey
from training.inverse.scenes import Scenes
from training.loop import Run, train

READER_SHARE = 0.2
BLOCKS = [field.name for field in fields(Architecture) if field.type is bool]
LOSSES = [field.name for field in fields(LossWeights)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.inverse", description=__doc__)
    parser.add_argument("--panoramas", type=Path, default=DATA / "hdr-panoramas")
    parser.add_argument("--photos", type=Path, default=DATA / "ldr-photos")
    parser.add_argument("--width", type=int, default=Architecture.width)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--shots", type=int, default=200_000, help="taken first, for the reader")
    parser.add_argument("--reader", type=Path, help="weights whose trained reader to keep")
    parser.add_argument("--start", type=Path, help="whole weights to go on from")
    parser.add_argument("--without", nargs="*", choices=BLOCKS, default=[], help="ablate blocks")
    for name in LOSSES:
        default = getattr(LossWeights, name)
        parser.add_argument(f"--{name}-loss", type=float, default=default, metavar="WEIGHT")
    Run.add_arguments(parser, Path("runs/inverse"))
    return parser


def _share(run: Run, share: float, folder: Path) -> Run:
    steps = run.steps and max(1, round(run.steps * share))
    return replace(run, folder=folder, minutes=run.minutes * share, steps=steps)


def main(command_line: list[str] | None = None) -> None:
    arguments = _parser().parse_args(command_line)
    run = Run.from_arguments(arguments)
    scenes = Scenes.load(arguments.panoramas, arguments.photos)
    weights = LossWeights(*(getattr(arguments, f"{name}_loss") for name in LOSSES))
    perceptual = PerceptualLoss.pretrained() if weights.perceptual else None

    torch.manual_seed(run.seed)
    ablated: dict[str, bool] = dict.fromkeys(arguments.without, False)
    network = StackNetwork(Architecture(arguments.width, **ablated))
    if arguments.start:
        network.load_state_dict(read_weights(arguments.start).tensors)
    if arguments.reader:
        tensors = read_weights(arguments.reader).tensors
        kept = {name: x for name, x in tensors.items() if name.startswith("reader.")}
        network.load_state_dict(network.state_dict() | kept)
    elif not arguments.start:
        first = _share(run, READER_SHARE, run.folder / "reader")
        shots = survey(scenes, arguments.shots, run.seed, first.folder)
        train(ResponseRecipe(network.reader, shots), first)
        run = _share(run, 1 - READER_SHARE, run.folder)
    torch.manual_seed(run.seed)
    train(StackRecipe(network, scenes, weights, perceptual, arguments.batch), run)


if __name__ == "__main__":
    main()
