"""Times on this machine's accelerator, and how far its results are from the CPU's."""

import argparse
from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed.inputs import make_input, mosaic
from benchmarks.tables import markdown
from benchmarks.timing import seconds
from evaluation.brackets import shoot
from imaging.raster import STRIP_PIXELS, Raster
from imaging.reading import read
from models.device import best_device, keep_to_one_thread
from models.inverse import InverseToneMapper
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.mapper import Controls, ToneMapper
from models.tonemap.sd15.backbone import Sd15Backbone
from models.tonemap.sd15.networks import Networks, Shape
from pipeline.core import Pipeline
from pipeline.inputs import InputFile
from pipeline.kinds import InverseOptions, Options, TonemapOptions
from pipeline.strips import DEVICE_STRIP_PIXELS

CPU = torch.device("cpu")
# A CPU would take most of an hour over the full-size sd15.
NARROW = Shape(width=32, context_width=32, codec_width=32, tile=192)

Job = Callable[[], list[Tensor]]


def _on(device: torch.device, image: Raster) -> Tensor:
    return torch.from_numpy(image.array()).to(device)


def _inverse(device: torch.device, light: Raster) -> Job:
    mapper, size = InverseToneMapper.load(device), (512, 512)
    shown = light.resized(*size).mapped(lambda strip, _: strip.clip(0, 1))
    photo, picked = _on(device, shown), _on(device, shown.sampled(*mapper.working_size(*size)))
    return lambda: [mapper(picked).gains.render(size)(photo.clone(), slice(None))]


def _tonemap(device: torch.device, light: Raster) -> Job:
    mapper, scene = ToneMapper(CompactBackbone(device)), _on(device, light)
    reduced = _on(device, light.resized(*mapper.backbone.working_size(*light.size)))
    step = (STRIP_PIXELS if device.type == "cpu" else DEVICE_STRIP_PIXELS) // light.width
    spans = [slice(top, top + step) for top in range(0, light.height, step)]

    def job() -> list[Tensor]:
        render = mapper(reduced, light.size, Controls()).render(light.size)
        return [render(scene[rows], rows) for rows in spans]

    return job


def _apart(ours: Tensor, reference: Tensor) -> str:
    return f"{((ours - reference).abs() / (reference.abs() + 0.01)).mean():.3%}"


@torch.inference_mode()
def models_table(device: torch.device, scene: str, repeats: int) -> str:
    light = mosaic(scene, 12)

    def row(name: str, make: Callable[[torch.device, Raster], Job]) -> list[str]:
        job = make(device, light)
        # Reading a value waits for the device.
        took = seconds(lambda: job()[-1][0, 0, 0].item(), repeats)
        ours, reference = (torch.cat(x()).cpu() for x in (job, make(CPU, light)))
        return [name, f"{1000 * took:.1f}", _apart(ours, reference)]

    rows = [row("Inverse, 512x512", _inverse), row("Tone mapping, 12 MP", _tonemap)]
    return markdown([f"Pixels on {device}", "ms", "Difference"], rows)


def jobs_table(device: torch.device, scene: str, repeats: int) -> str:
    pipelines = [Pipeline.load(device=str(x)) for x in (device, CPU)]
    exr, jpeg = make_input(scene, "tonemap", "exr", 12), make_input(scene, "", "jpeg", 12)
    bracket = shoot(mosaic(scene, 12).array(), "hand-held", np.random.default_rng(0)).files

    def row(name: str, files: list[bytes], options: Options) -> list[str]:
        jobs = [partial(x.run, [InputFile(data) for data in files], options) for x in pipelines]
        times = [f"{seconds(job, repeats):.3f}" for job in jobs]
        lights = (torch.from_numpy(read(job().data).light.array()) for job in jobs)
        return [name, *times, _apart(*lights)]

    rows = [
        row("EXR to JPEG", [exr], TonemapOptions()),
        row("JPEG to Ultra HDR", [jpeg], InverseOptions(format="ultrahdr")),
        row("JPEG to EXR", [jpeg], InverseOptions(format="exr")),
        row("Five JPEGs to JPEG", bracket, TonemapOptions()),
    ]
    return markdown(["12 MP, in process", f"{device}, s", "CPU, s", "Difference"], rows)


def sd15_table(device: torch.device, scene: str) -> str:
    """With random weights, which take the time that trained ones would."""

    def job(networks: Networks, megapixels: float, exact: bool) -> Callable[[], Tensor]:
        pipeline = Pipeline(ToneMapper(Sd15Backbone(networks, "", exact=exact)), model="sd15")
        exr, options = make_input(scene, "tonemap", "exr", megapixels), TonemapOptions(format="png")
        return lambda: torch.from_numpy(read(pipeline.run(exr, options).data).light.array())

    torch.manual_seed(0)
    narrow = Networks(NARROW).eval()
    both = deepcopy(narrow).to(device, torch.float16), narrow
    with device:
        full = Networks(Shape()).eval().half()
    rows = []
    for name, exact in (("Default", False), ("Exact", True)):
        apart = _apart(*(job(networks, 0.03, exact)() for networks in both))
        torch.cuda.reset_peak_memory_stats()
        (timed := job(full, 12, exact))()
        took, peak = seconds(timed, 1), torch.cuda.max_memory_allocated() / 1e9
        rows.append([name, f"{took:.1f}", f"{peak:.1f}", apart])
    return markdown(["sd15, 12 MP", "s", "Peak GB", "Difference, narrow networks"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed.device", description=__doc__)
    parser.add_argument("--scene", default="Peppermill", help="of hdr-scenes, to make inputs from")
    scene, device = parser.parse_args().scene, best_device()
    keep_to_one_thread()
    print(models_table(device, scene, 51), end="\n\n", flush=True)
    print(jobs_table(device, scene, 7), end="\n\n", flush=True)
    if device.type == "cuda":
        print(sd15_table(device, scene))


if __name__ == "__main__":
    main()
