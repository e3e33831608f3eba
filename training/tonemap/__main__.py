"""Train a tone mapper on a folder of ordinary photos: python -m training.tonemap --help."""

import argparse
from importlib import import_module
from pathlib import Path

import torch

from evaluation.reference import DATA
from training.loop import Run, train


def main(command_line: list[str] | None = None) -> None:
    chooser = argparse.ArgumentParser(add_help=False)
    chooser.add_argument("--model", choices=["compact", "sd15"], default="compact")
    name = chooser.parse_known_args(command_line)[0].model
    model = import_module(f"training.tonemap.{name}")

    parser = argparse.ArgumentParser(description=__doc__, parents=[chooser])
    if name == "compact":
        folders = [DATA / x for x in ("finished-photos", "ldr-photos", "phone-photos/train")]
        parser.add_argument("--photos", type=Path, nargs="+", default=folders)
    else:
        parser.add_argument("--photos", type=Path, default=DATA / "ldr-photos")
    parser.add_argument("--batch", type=int, default=8)
    Run.add_arguments(parser, Path("runs") / name)
    model.add_arguments(parser)
    arguments = parser.parse_args(command_line)

    torch.manual_seed(arguments.seed)
    for recipe, run in model.stages(arguments, Run.from_arguments(arguments)):
        train(recipe, run)


if __name__ == "__main__":
    main()
