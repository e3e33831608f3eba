"""Train the inverse tone mapper: its response reader, the exposures and their fusion, the lift."""

import argparse
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import torch

from evaluation.gain_maps import phone_photos
from evaluation.reference import DATA
from models.inverse.mapper import BUNDLED, load_stack, save_stack
from models.inverse.network import Architecture, StackNetwork
from training.inverse.critics import PerceptualLoss
from training.inverse.lift import LiftRecipe, survey_kinds, survey_phones
from training.inverse.recipe import LossWeights, StackRecipe
from training.inverse.response import ResponseRecipe, survey
from training.inverse.scenes import Scenes
from training.loop import Recipe, Run, train

STAGES = ["reader", "stack", "lift"]
READER_SHARE = 0.2
# The lift is a few thousand weights, and takes seconds.
LIFT_STEPS = 500
BLOCKS = [field.name for field in fields(Architecture) if field.type is bool]
LOSSES = [field.name for field in fields(LossWeights)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m training.inverse", description=__doc__)
    parser.add_argument("--panoramas", type=Path, default=DATA / "hdr-panoramas")
    parser.add_argument(
        "--photos", type=Path, nargs="+", default=[DATA / "ldr-photos", DATA / "finished-photos"]
    )
    parser.add_argument("--phones", type=Path, default=DATA / "phone-photos" / "train")
    parser.add_argument("--stages", nargs="+", choices=STAGES, help="by default those not given")
    parser.add_argument("--width", type=int, default=Architecture.width)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--shots", type=int, default=200_000, help="taken first, for the reader")
    parser.add_argument("--reader", type=Path, help="weights whose trained reader to keep")
    parser.add_argument("--start", type=Path, help="whole weights to go on from")
    parser.add_argument("--rate", type=float, default=1, help="a factor on the learning rate")
    parser.add_argument("--without", nargs="*", choices=BLOCKS, default=[], help="ablate blocks")
    for name in LOSSES:
        default = getattr(LossWeights, name)
        parser.add_argument(f"--{name}-loss", type=float, default=default, metavar="WEIGHT")
    Run.add_arguments(parser, Path("runs/inverse"))
    return parser


def _share(run: Run, share: float, folder: Path) -> Run:
    steps = run.steps and max(1, round(run.steps * share))
    return replace(run, folder=folder, minutes=run.minutes * share, steps=steps)


def _paced(recipe: Recipe, rate: float) -> Recipe:
    recipe.learning_rate *= rate
    return recipe


def main(command_line: list[str] | None = None) -> None:
    arguments = _parser().parse_args(command_line)
    run = Run.from_arguments(arguments)
    scenes = Scenes.load(arguments.panoramas, *arguments.photos)
    weights = LossWeights(*(getattr(arguments, f"{name}_loss") for name in LOSSES))

    torch.manual_seed(run.seed)
    ablated: dict[str, bool] = dict.fromkeys(arguments.without, False)
    network = StackNetwork(Architecture(arguments.width, **ablated))
    network.lift = load_stack(BUNDLED)[0].lift
    if arguments.start:
        network.load_state_dict(network.state_dict() | load_stack(arguments.start)[0].state_dict())
    if arguments.reader:
        network.reader = load_stack(arguments.reader)[0].reader
    stages = arguments.stages or STAGES[bool(arguments.start or arguments.reader) :]

    if "reader" in stages:
        first = _share(run, READER_SHARE if "stack" in stages else 1, run.folder / "reader")
        shots = survey(scenes, arguments.shots, first)
        train(_paced(ResponseRecipe(network.reader, shots), arguments.rate), first)
        run = _share(run, 1 - READER_SHARE, run.folder)
    if "stack" in stages:
        perceptual = PerceptualLoss.pretrained() if weights.perceptual else None
        torch.manual_seed(run.seed)
        recipe = StackRecipe(network, scenes, weights, perceptual, arguments.batch)
        train(_paced(recipe, arguments.rate), run)
    if "lift" in stages:
        rng = np.random.default_rng(run.seed)
        torch.manual_seed(run.seed)
        phones = survey_phones(phone_photos(arguments.phones), network.cpu())
        kinds = survey_kinds(scenes, arguments.shots // 40 + 2, rng)
        last = replace(run, folder=run.folder / "lift", steps=LIFT_STEPS)
        train(LiftRecipe(network, phones, kinds), last)
    save_stack(network, run.folder)


if __name__ == "__main__":
    main()
