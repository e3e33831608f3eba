"""Score and time the merge of brackets, through HTTP, beside other tools."""

import argparse
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks.bracket.peers import ENFUSE, Method, decoded, installed_peers, opencv_picture
from benchmarks.served import Served, served
from benchmarks.speed.inputs import mosaic
from benchmarks.tables import markdown
from benchmarks.timing import seconds
from evaluation.brackets import CASES, CURVES, STOPS, decibels, ghosts, shoot
from evaluation.reference import DATA
from imaging.colour import luminance
from imaging.raster import Floats
from imaging.reading import read

MEGAPIXELS = 12
REPEATS = 5


def post(service: Served, kind: str, files: Sequence[bytes], accept: str) -> httpx.Response:
    parts = [("file", (f"{index}.jpg", data)) for index, data in enumerate(files)]
    headers = {"Prefer": "wait=300", "Accept": accept}
    answer = service.http.post(f"/{kind}", files=parts, headers=headers)
    if answer.status_code != 200:
        raise SystemExit(f"/{kind} answered {answer.status_code}: {answer.text}")
    return answer


def merged(service: Served, files: Sequence[bytes]) -> tuple[Floats, list[float]]:
    """The light, and each frame's stops."""
    result = post(service, "inverse-tonemap", files, "application/json").json()["result"]
    light = read(service.http.get(result["url"]).content).light.array()
    return light, [frame["stops"] or 0 for frame in result["frames"]]


def with_tones_of(picture: Floats, truth: Floats) -> Floats:
    """A finished picture is not light, so it is given the true scene's histogram."""
    shown = luminance(picture).clip(1e-6)
    ranks = np.linspace(0, 1, 1000)
    light = np.interp(shown, np.quantile(shown, ranks), np.quantile(luminance(truth), ranks))
    return np.asarray(picture * (light / shown)[..., None], np.float32)


def scores(service: Served, peers: dict[str, Method], scenes: list[Path], curve: str) -> str:
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for path in scenes:
        scene, rng = (
            read(path.read_bytes()).light.array(),
            np.random.default_rng(list(path.name.encode())),
        )
        for case in CASES:
            files, truth, _ = shoot(scene, case, rng, CURVES[curve])
            found["Dodgeburn"][case].append(decibels(merged(service, files)[0], truth))
            for name, method in peers.items():
                light = method(files, STOPS)
                light = with_tones_of(light, truth) if name == ENFUSE else light
                found[name][case].append(decibels(light, truth))
    for folder in sorted(x for x in (DATA / "brackets").iterdir() if x.is_dir()):
        files = [path.read_bytes() for path in sorted(folder.glob("*.jpg"))]
        frames, (light, stops) = decoded(files), merged(service, files)
        found["Dodgeburn"]["ghosts"].append(100 * ghosts(light, frames))
        # Many of these files have no EXIF, so the others are told what Dodgeburn measured.
        files, stops = [files[index] for index in np.argsort(stops)], sorted(stops)
        for name, method in peers.items():
            found[name]["ghosts"].append(100 * ghosts(method(files, stops), frames))
    rows = [[name, *(f"{np.mean(x):.1f}" for x in row.values())] for name, row in found.items()]
    return markdown(("Method", *(f"{case.capitalize()}, dB" for case in CASES), "Ghosts %"), rows)


def speed(service: Served, peers: dict[str, Method]) -> str:
    scene = mosaic("MtTamWest", MEGAPIXELS).array()
    files = shoot(scene, "moving", np.random.default_rng(0)).files
    actions = {
        "Dodgeburn, through HTTP": lambda: post(service, "tonemap", files, "image/*"),
        "OpenCV MTB, Debevec and Drago, in process": lambda: opencv_picture(files, STOPS),
    } | {name: partial(peers[name], files, STOPS) for name in peers.keys() & {ENFUSE}}
    rows = [[name, f"{seconds(action, REPEATS):.2f}"] for name, action in actions.items()]
    title = f"{len(files)} JPEGs of {MEGAPIXELS} MP to a picture, on {os.cpu_count()} cores"
    return markdown((title, "Seconds"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bracket", description=__doc__)
    parser.add_argument("--only", choices=("scores", "speed"), help="one of the two tables")
    parser.add_argument("--scenes", type=Path, default=DATA / "hdr-scenes", help="EXR files")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="every Nth scene")
    parser.add_argument("--curve", choices=CURVES, default="contrasty", help="the camera's")
    parser.add_argument("--no-peers", action="store_true", help="but for OpenCV's time")
    arguments = parser.parse_args()

    peers = {} if arguments.no_peers else installed_peers()
    with served() as service:
        if arguments.only != "speed":
            scenes = sorted(arguments.scenes.glob("*.exr"))[:: arguments.every]
            print(scores(service, peers, scenes, arguments.curve), end="\n\n", flush=True)
        if arguments.only != "scores":
            print(speed(service, peers))


if __name__ == "__main__":
    main()
