"""Each feature through each interface, on small and large inputs."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from io import BytesIO
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.served import Served
from benchmarks.speed.inputs import Inputs, mosaic
from benchmarks.tables import markdown
from benchmarks.timing import seconds
from evaluation.brackets import shoot
from runtime.supervisor import python_module

SIZES = (0.25, 12, 120)
LARGEST_BRACKET = 48
SCREEN = {"max_size": "1600"}


def command_seconds(kind: str, files: Sequence[bytes], *flags: str) -> float:
    """From the start of a local command to its exit. FIRST in `flags` names the first file."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/{number}" for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            Path(path).write_bytes(data)
        words = [*paths, "-o", f"{folder}/out/", *(paths[0] if x == "FIRST" else x for x in flags)]
        command = python_module("cli", kind, *words)
        return seconds(partial(subprocess.run, command, check=True, capture_output=True), 1)


def features_table(service: Served, input_file: Inputs, scene: str, repeats: int) -> str:
    columns = [dict(_timed(service, input_file, scene, size, repeats)) for size in SIZES]
    rows = ([name, *(f"{column[name]:.2f}" for column in columns)] for name in columns[0])
    return markdown(["Seconds", *(f"{size:g} MP" for size in SIZES)], rows)


def _timed(
    service: Served, input_file: Inputs, scene: str, size: float, repeats: int
) -> Iterator[tuple[str, float]]:
    exr, jpeg = input_file("tonemap", "exr", size), input_file("inverse-tonemap", "jpeg", size)
    light = mosaic(scene, min(size, LARGEST_BRACKET)).array()
    bracket = shoot(light, "hand-held", np.random.default_rng(0)).files

    def http(kind: str, upload: bytes | list[bytes] | None, **options: str) -> float:
        return seconds(lambda: service.convert(kind, upload, **options), repeats)

    kept = service.job("tonemap", exr, keep="true", **SCREEN)
    yield "HTTP: EXR to JPEG", http("tonemap", exr)
    yield "HTTP: with `look`", http("tonemap", exr, look=kept["result"]["look"])
    yield "HTTP: with `white_balance=auto`", http("tonemap", exr, white_balance="auto")
    yield "HTTP: with `input_primaries=acescg`", http("tonemap", exr, input_primaries="acescg")
    yield "HTTP: JPEG to Ultra HDR", http("inverse-tonemap", jpeg, format="ultrahdr")
    yield "HTTP: five JPEGs to JPEG", http("tonemap", bracket)
    yield "HTTP: five JPEGs to EXR", http("inverse-tonemap", bracket)
    yield (
        "Page: `/preview` of an EXR",
        seconds(
            lambda: service.http.post(
                "/preview", content=BytesIO(exr), params=SCREEN
            ).raise_for_status(),
            repeats,
        ),
    )
    yield (
        "Page: a step of `exposure`",
        http("tonemap", None, source=kept["id"], exposure="1", **SCREEN),
    )
    detail = count(1)
    yield (
        "Page: a step of `detail`",
        seconds(
            lambda: service.convert(
                "tonemap", None, source=kept["id"], detail=str(next(detail) / 100), **SCREEN
            ),
            repeats,
        ),
    )
    service.http.delete(f"/jobs/{kept['id']}")
    yield "Command: EXR to JPEG", command_seconds("tonemap", [exr])
    yield (
        "Command: JPEG to Ultra HDR",
        command_seconds("inverse-tonemap", [jpeg], "--format=ultrahdr"),
    )
    yield "Command: `--bracket`, five JPEGs", command_seconds("tonemap", bracket, "--bracket")
    yield "Command: `--match`, five EXRs", command_seconds("tonemap", [exr] * 5, "--match", "FIRST")
    yield "Command: `--sequence`, five EXRs", command_seconds("tonemap", [exr] * 5, "--sequence")
