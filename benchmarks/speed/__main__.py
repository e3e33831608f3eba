"""Time both jobs through HTTP and the command line, beside the peers and the bare codecs."""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import get_args

import cv2

from benchmarks.peers import Method, installed_peers
from benchmarks.served import Served, served
from benchmarks.speed.codecs import DECODERS, ENCODERS
from benchmarks.speed.features import features_table
from benchmarks.speed.inputs import HDR_INPUTS, PHOTO_INPUTS, Inputs, make_input
from benchmarks.speed.rivals import CLIENTS, JOBS, jobs_a_second, rivals_table
from benchmarks.speed.service import overhead_and_polls
from benchmarks.tables import markdown
from benchmarks.timing import seconds
from imaging.samples import to_float
from pipeline.kinds.inverse import InverseFormat
from pipeline.kinds.tonemap import TonemapFormat

Pair = tuple[str, str, str]

MAIN_PAIRS = [
    ("tonemap", "exr", "jpeg"),
    ("inverse-tonemap", "jpeg", "ultrahdr"),
    ("inverse-tonemap", "jpeg", "exr"),
]
# Reading and writing are independent, so each format is timed once, against the main one.
EVERY_FORMAT = [
    *(("tonemap", source, "jpeg") for source in HDR_INPUTS),
    *(("tonemap", "exr", target) for target in get_args(TonemapFormat)),
    *(("inverse-tonemap", source, "ultrahdr") for source in PHOTO_INPUTS),
    *(("inverse-tonemap", "jpeg", target) for target in get_args(InverseFormat)),
]
PEERS = ("OpenCV Mertens", "pfstmo reinhard02")
HUGE = 120
# Below this many megapixels, a job's fixed memory hides that of its pixels.
LEAST_FOR_MEMORY = 10
STAGES = ("decode", "model", "encode")
PARTS = ("rivals", "load", "service", "features", "main", "formats", "huge", "peers")


def memory_bytes(service: Served, field: str) -> int:
    status = Path(f"/proc/{service.worker.pid}/status").read_text()
    return 1024 * int(status.split(f"{field}:")[1].split()[0])


class JobTimer:
    def __init__(self, service: Served, input_file: Inputs, repeats: int) -> None:
        self.service, self.input_file, self.repeats = service, input_file, repeats
        self.idle = memory_bytes(service, "VmRSS")

    def table(self, cases: list[tuple[Pair, float]]) -> str:
        times = ("HTTP", "Bare codecs", "Codecs + main path", *map(str.title, STAGES))
        header = ("Job", "Formats", "MP", *times, "Peak B/px")
        return markdown(header, (self._row(*case) for case in cases))

    def _http(self, pair: Pair, megapixels: float) -> float:
        kind, source, target = pair
        data = self.input_file(kind, source, megapixels)
        return seconds(lambda: self.service.convert(kind, data, format=target), self.repeats)

    def _row(self, pair: Pair, megapixels: float) -> list[str]:
        kind, source, target = pair
        service, data = self.service, self.input_file(kind, source, megapixels)
        Path(f"/proc/{service.worker.pid}/clear_refs").write_text("5")  # resets the peak
        job = service.job(kind, data, format=target)
        peak = (memory_bytes(service, "VmHWM") - self.idle) / (megapixels * 1e6)
        total = self._http(pair, megapixels)
        samples = DECODERS[target](service.http.get(job["result"]["url"]).content)
        codecs = seconds(lambda: (DECODERS[source](data), ENCODERS[target](samples)), self.repeats)
        # Timed again beside each pair, since a shared machine's speed drifts.
        main = next(main for main in MAIN_PAIRS if main[0] == kind)
        allowed = "" if pair == main else f"{codecs + self._http(main, megapixels):.2f}"
        return [
            kind,
            f"{source} → {target}",
            f"{megapixels:g}",
            f"{total:.2f}",
            f"{codecs:.2f}",
            allowed,
            *(f"{job['result']['seconds'][stage]:.2f}" for stage in STAGES),
            f"{peak:.0f}" if megapixels >= LEAST_FOR_MEMORY else "",
        ]


def peers_table(input_file: Inputs, sizes: list[float], repeats: int) -> str:
    def convert(method: Method, data: bytes) -> None:
        ENCODERS["jpeg"](method(to_float(DECODERS["exr"](data))))

    files = [input_file("tonemap", "exr", size) for size in sizes]
    rows = (
        [name, *(f"{seconds(partial(convert, method, data), repeats):.2f}" for data in files)]
        for name, method in installed_peers().items()
        if name in PEERS
    )
    return markdown(["exr → jpeg, in process", *(f"{size:g} MP" for size in sizes)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--sizes", type=float, nargs="+", default=[0.25, 2, 12], help="megapixels")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--scene", default="Peppermill", help="of hdr-scenes, to make inputs from")
    parser.add_argument("--against", type=Path, help="a checkout of another commit, for `load`")
    arguments = parser.parse_args()
    input_file = cache(partial(make_input, arguments.scene))
    sizes, parts, repeats = arguments.sizes, arguments.parts, arguments.repeats
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
    show = partial(print, end="\n\n", flush=True)

    others = [pair for pair in dict.fromkeys(EVERY_FORMAT) if pair not in MAIN_PAIRS]
    cases = {
        "main": [(pair, size) for pair in MAIN_PAIRS for size in sizes],
        "formats": [(pair, size) for pair in others for size in sizes],
        "huge": [(pair, float(HUGE)) for pair in (MAIN_PAIRS[0], MAIN_PAIRS[2])],
    }
    with served() as service:
        timer = JobTimer(service, input_file, repeats)
        small = input_file("tonemap", "exr", 0.25)
        first, later = (seconds(lambda: service.convert("tonemap", small), n) for n in (1, 5))
        show(
            f"Ready in {service.seconds_to_ready:.1f} s, with {timer.idle / 1e6:.0f} MB in the "
            f"worker. The first small job took {first:.2f} s, and later ones {later:.2f} s."
        )
        if "rivals" in parts:
            show(rivals_table(service, input_file, sizes, repeats))
        if "service" in parts:
            show(overhead_and_polls(service, small, input_file("tonemap", "exr", 2)))
        for part in (part for part in parts if part in cases):
            show(timer.table(cases[part]))
        if "features" in parts:
            show(features_table(service, input_file, arguments.scene, repeats))
    for checkout in dict.fromkeys([None, arguments.against] * ("load" in parts)):
        with served(checkout) as service:
            rate = jobs_a_second(service, input_file("tonemap", "exr", 2))
        show(f"{checkout or 'Here'}: {rate:.1f} jobs a second ({JOBS} of 2 MP, {CLIENTS} clients)")
    if "peers" in parts:
        show(peers_table(input_file, sizes, repeats))


if __name__ == "__main__":
    main()
