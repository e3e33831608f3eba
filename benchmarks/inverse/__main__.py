"""Score the inverse job, and optionally train and score its ablations."""

import argparse
from pathlib import Path

from benchmarks.inverse import brackets, looks, phones, scenes
from benchmarks.inverse.jobs import using
from models.inverse import InverseToneMapper
from models.inverse.mapper import BUNDLED
from pipeline.core import Pipeline

PARTS = ["phones", "scenes", "brackets", "looks"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inverse", description=__doc__)
    parser.add_argument("--weights", type=Path, default=BUNDLED)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--on", choices=["hdr-scenes", "held-out"], default="hdr-scenes")
    parser.add_argument("--ablations", type=int, metavar="STEPS", help="train each for this long")
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets")
    arguments = parser.parse_args()

    pipeline = Pipeline.load()
    pipeline = using(pipeline, InverseToneMapper.load(pipeline.device, arguments.weights))
    methods = scenes.methods(pipeline)
    if arguments.ablations:
        folder = Path("runs/inverse-ablations")
        methods |= scenes.ablations(pipeline, arguments.weights, arguments.ablations, folder)
    tables = {
        "scenes": lambda: scenes.table(methods, arguments.on),
        "looks": lambda: looks.table(pipeline, arguments.on),
    }
    # These have no part to choose models on.
    if arguments.on == "hdr-scenes":
        tables["phones"] = lambda: phones.table(pipeline)
        tables["brackets"] = lambda: brackets.table(pipeline)
    for part in arguments.parts:
        if part in tables:
            print(tables[part](), end="\n\n", flush=True)
    if arguments.sheets:
        scenes.write_sheets(pipeline, arguments.on, arguments.sheets)


if __name__ == "__main__":
    main()
