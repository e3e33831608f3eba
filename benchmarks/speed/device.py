"""The models' own time, with pixels already on the device, and how far it is from the CPU."""

from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks.speed.inputs import mosaic
from benchmarks.tables import markdown
from benchmarks.timing import seconds
from imaging.raster import STRIP_PIXELS, Raster
from models.device import best_device, keep_to_one_thread
from models.inverse import InverseToneMapper
from models.tonemap.compact.backbone import CompactBackbone
from models.tonemap.mapper import Controls, ToneMapper
from pipeline.strips import DEVICE_STRIP_PIXELS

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


@torch.inference_mode()
def device_table(scene: str, repeats: int) -> str:
    device, light = best_device(), mosaic(scene, 12)

    def row(name: str, make: Callable[[torch.device, Raster], Job]) -> list[str]:
        job = make(device, light)
        ours, reference = (torch.cat(x()).cpu() for x in (job, make(torch.device("cpu"), light)))
        apart = ((ours - reference).abs() / (reference.abs() + 0.01)).mean()
        # Reading a value waits for the device.
        took = seconds(lambda: job()[-1][0, 0, 0].item(), repeats)
        return [name, f"{1000 * took:.0f}", f"{apart:.2%}"]

    keep_to_one_thread()
    rows = [row("inverse-tonemap, 512x512", _inverse), row("tonemap, 12 MP", _tonemap)]
    return markdown([f"On {device}", "ms", "Mean difference from the CPU"], rows)
