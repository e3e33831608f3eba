"""The main jobs over HTTP, each timed in turn with what it is measured against."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.peers import drago
from benchmarks.served import Served
from benchmarks.speed.codecs import DECODERS, ENCODERS
from benchmarks.speed.features import SCREEN
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import seconds_in_turn
from imaging.samples import to_float

JOBS, CLIENTS = 200, 8

Action = Callable[[], object]


def rivals_table(service: Served, input_file: Inputs, sizes: list[float], repeats: int) -> str:
    rows = []
    for job, ours, rival, theirs in _contests(service, input_file, sizes):
        own, other = seconds_in_turn([ours, theirs], 3 * repeats)
        rows.append([job, f"{own:.3f}", rival, f"{other:.3f}", f"{other / own:.2f}x"])
    return markdown(["Job", "HTTP, s", "Beside", "s", "Dodgeburn's speed"], rows)


def _contests(
    service: Served, input_file: Inputs, sizes: list[float]
) -> Iterator[tuple[str, Action, str, Action]]:
    tonemap = partial(service.convert, "tonemap")
    for size in sizes:
        exr = input_file("tonemap", "exr", size)
        rival = "OpenCV's Drago, in process"
        yield f"{size:g} MP EXR to JPEG", partial(tonemap, exr), rival, partial(_by_drago, exr)
    jpeg = input_file("inverse-tonemap", "jpeg", size)
    yield (
        f"{size:g} MP JPEG to Ultra HDR",
        partial(service.convert, "inverse-tonemap", jpeg, format="ultrahdr"),
        "Decoding and encoding the JPEG",
        lambda: ENCODERS["jpeg"](DECODERS["jpeg"](jpeg)),
    )
    source = service.job("tonemap", exr, keep="true", **SCREEN)["id"]
    yield (
        f"A kept {size:g} MP EXR again, at 1600 px",
        partial(tonemap, None, source=source, exposure="1", **SCREEN),
        "The same job with its upload",
        partial(tonemap, exr, **SCREEN),
    )


def _by_drago(exr: bytes) -> None:
    ENCODERS["jpeg"](drago(to_float(DECODERS["exr"](exr))))


def jobs_a_second(service: Served, exr: bytes) -> float:
    with ThreadPoolExecutor(CLIENTS) as clients:

        def run(count: int) -> None:
            list(clients.map(lambda _: service.convert("tonemap", exr).status_code, range(count)))

        run(5 * CLIENTS)  # spare workers start after the first
        began = time.perf_counter()
        run(JOBS)
        return JOBS / (time.perf_counter() - began)
