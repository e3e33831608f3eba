"""Count the sd15 model's work on one picture: python -m benchmarks.sd15_work [WIDTH HEIGHT].

Torch's FLOP counter runs on the meta device, where it sees attention too and needs no weights.
"""

import argparse
from dataclasses import replace

import torch
from torch.utils.flop_counter import FlopCounterMode

from models.tonemap.mapper import Controls, ToneMapper
from models.tonemap.sd15.backbone import Sd15Backbone
from models.tonemap.sd15.networks import Networks, Shape
from models.tonemap.tiles import Tiling


def count(width: int, height: int, *, exact: bool) -> tuple[int, float]:
    """The tiles and the TFLOP, from the text's projections and the hints to the merged draft."""
    networks = Networks.without_weights(Shape()).requires_grad_(False)
    with FlopCounterMode(display=False) as counter:
        backbone = Sd15Backbone(networks, "", exact=exact)
        # As on a large GPU. The count is the same, and fewer operations are traced.
        backbone.settings = replace(backbone.settings, tiles_per_batch=8)
        width, height = backbone.working_size(width, height)
        conditions = backbone.conditions(torch.empty(1, 3, height, width, device="meta"))
        ToneMapper(backbone).draft(conditions, Controls(), lambda _: None)
    tiling = Tiling(height, width, backbone.settings.tile, backbone.settings.stride)
    tiles = len(tiling.origins(width)) * len(tiling.origins(height))
    return tiles, counter.get_total_flops() / 1e12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("width", type=int, nargs="?", default=1440)
    parser.add_argument("height", type=int, nargs="?", default=960)
    arguments = parser.parse_args()
    for name, exact in (("exact", True), ("default", False)):
        tiles, work = count(arguments.width, arguments.height, exact=exact)
        print(f"{name:8}{tiles:3} tiles {work:7,.0f} TFLOP")


if __name__ == "__main__":
    main()
