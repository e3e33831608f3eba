"""Score the tone mapper beside a baseline with no network, its ablations and its peers."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.peers import Method, installed_peers
from benchmarks.tables import markdown
from benchmarks.tonemap import looks, phones, scenes
from benchmarks.tonemap.baseline import Baseline
from benchmarks.tonemap.jobs import Job
from benchmarks.tonemap.variants import trained_variants, variants
from evaluation.reference import DATA, reported_scores
from evaluation.sheets import contact_sheet
from imaging.raster import Floats
from imaging.reading import read
from models.device import best_device
from models.tonemap.compact.backbone import BUNDLED, CompactBackbone
from models.tonemap.mapper import ToneMapper

TABLES = ("scenes", "phones", "looks")
QUOTED = "LA-Net"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tonemap", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--scenes", type=Path, default=DATA / "hdr-scenes", help="EXR files")
    parser.add_argument("--phones", type=Path, default=DATA / "phone-photos" / "test")
    parser.add_argument("--peers", action="store_true", help="OpenCV, and pfstmo if installed")
    parser.add_argument("--ablations", type=int, metavar="STEPS", help="0: none that need training")
    parser.add_argument("--weights", type=Path, default=BUNDLED)
    parser.add_argument("--sheets", type=Path, help="a folder for a contact sheet of each method")
    arguments = parser.parse_args()

    mappers = {"Dodgeburn": ToneMapper(CompactBackbone(best_device(), arguments.weights))}
    if arguments.ablations is not None:
        mappers |= variants(arguments.weights)
        mappers["No network"] = ToneMapper(Baseline(DATA / "phone-photos" / "train"))
    if arguments.ablations:
        mappers |= trained_variants(arguments.ablations, Path("runs/compact-ablations"))
    jobs = {name: Job(mapper) for name, mapper in mappers.items()}
    paths = sorted(arguments.scenes.glob("*.exr"))
    lights = {path.stem: read(path.read_bytes()).light.array() for path in paths}

    if "scenes" in arguments.tables:
        methods: dict[str, Method] = {"Dodgeburn": jobs["Dodgeburn"]}
        methods["Dodgeburn, `metering=even`"] = Job(mappers["Dodgeburn"], metering="even")
        methods["Dodgeburn, as JPEG"] = Job(mappers["Dodgeburn"], format="jpeg")
        methods |= jobs | (installed_peers() if arguments.peers else {})
        rows = [_scene_row(name, x, lights, arguments.sheets) for name, x in methods.items()]
        if arguments.peers and arguments.scenes == parser.get_default("scenes"):
            tmqi = next(x["tmqi"] for x in reported_scores() if x["method"] == QUOTED)
            rows.append([f"{QUOTED} (quoted)", *scenes.cells([*[np.nan] * 8, float(tmqi)])])
        print(markdown(("Method", *scenes.HEADER), rows), end="\n\n", flush=True)
    if "phones" in arguments.tables:
        photos = phones.phone_photos(arguments.phones)
        rows = [[name, *phones.row(job, photos)] for name, job in jobs.items()]
        print(markdown(("Method", *phones.HEADER), rows), end="\n\n", flush=True)
    if "looks" in arguments.tables:
        print(markdown(looks.HEADER, looks.rows(jobs["Dodgeburn"], list(lights.values()))))


def _scene_row(
    name: str, method: Method, lights: dict[str, Floats], sheets: Path | None
) -> list[str]:
    pictures = list(map(method, lights.values()))
    if sheets:
        sheets.mkdir(parents=True, exist_ok=True)
        cells = list(zip(lights, pictures, strict=True))
        sheet = contact_sheet([cells[first : first + 5] for first in range(0, len(cells), 5)])
        sheet.save(sheets / f"{''.join(filter(str.isalnum, name))}.png")
    return [name, *scenes.row(lights, pictures)]


if __name__ == "__main__":
    main()
