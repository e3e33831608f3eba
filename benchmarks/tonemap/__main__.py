"""Score the tone mapper, through HTTP, beside its peers and its ablations."""

import argparse
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.peers import Codes, installed_peers
from benchmarks.served import served
from benchmarks.tables import markdown
from benchmarks.tonemap.variants import trained_variants, variants
from evaluation.reference import DATA, reported_scores
from evaluation.sheets import contact_sheet
from evaluation.tonemap_scores import Scores, score
from imaging.reading import read
from models.weights import WEIGHTS

HEADER = ("Method", "TMQI", "S", "N", "NIQE", "Black point", "Reversals %", "Lost %")
DECIMALS = (3, 3, 3, 2, 1, 2, 2)
QUOTED = "LA-Net"


def row(name: str, scores: Iterable[float]) -> list[str]:
    return [name, *(f"{x:.{places}f}" for x, places in zip(scores, DECIMALS, strict=True))]


def quoted_row() -> list[str]:
    peer = next(peer for peer in reported_scores() if peer["method"] == QUOTED)
    return row(f"{QUOTED} (quoted)", (float(peer[name]) for name in Scores._fields))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tonemap", description=__doc__)
    parser.add_argument("--scenes", type=Path, default=DATA / "hdr-scenes", help="EXR files")
    parser.add_argument("--peers", action="store_true", help="OpenCV, and pfstmo if installed")
    parser.add_argument("--ablations", type=int, metavar="STEPS", help="0: none that need training")
    parser.add_argument(
        "--weights", type=Path, default=WEIGHTS / "compact.safetensors", help="for the ablations"
    )
    parser.add_argument("--sheets", type=Path, help="a folder for a contact sheet of each method")
    arguments = parser.parse_args()

    files = {path.stem: path.read_bytes() for path in sorted(arguments.scenes.glob("*.exr"))}
    scenes = [read(data).light.array() for data in files.values()]

    def measured(name: str, pictures: list[Codes]) -> list[str]:
        if arguments.sheets:
            arguments.sheets.mkdir(parents=True, exist_ok=True)
            cells = list(zip(files, pictures, strict=True))
            sheet = contact_sheet([cells[first : first + 5] for first in range(0, len(cells), 5)])
            sheet.save(arguments.sheets / f"{name.replace(':', '')}.png")
        return row(name, np.mean(list(map(score, scenes, pictures)), axis=0))

    rows = []
    with served() as service:
        for format in ("png", "jpeg"):
            results = (service.convert("tonemap", data, format=format) for data in files.values())
            pictures = [np.asarray(Image.open(io.BytesIO(x.content)))[..., :3] for x in results]
            rows.append(measured(f"Dodgeburn, {format.upper()}", pictures))
    methods = installed_peers() if arguments.peers else {}
    if arguments.ablations is not None:
        methods |= variants(arguments.weights)
    if arguments.ablations:
        methods |= trained_variants(arguments.ablations, Path("runs/compact-ablations"))
    if arguments.peers and arguments.scenes == parser.get_default("scenes"):
        rows.append(quoted_row())
    rows += [measured(name, list(map(method, scenes))) for name, method in methods.items()]
    print(markdown(HEADER, rows))


if __name__ == "__main__":
    main()
