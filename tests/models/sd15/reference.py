"""Synthetic weights, filled from their names, and the comparison with the original's outputs."""

import json
import zlib

import numpy as np
import torch

from models.tonemap.backbone import Conditions
from models.tonemap.sd15.names import original_name, original_shape
from models.tonemap.sd15.networks import Networks, Shape
from models.tonemap.sd15.schedule import ALPHA_BAR

NARROW = Shape(width=64, context_width=32, codec_width=32, tile=128)
TINY = Shape(width=32, context_width=24, codec_width=32, tile=64)


def filled(key, shape):
    u = 2 * np.random.RandomState(zlib.crc32(key.encode())).random_sample(shape) - 1
    if len(shape) == 1:
        values = 1 + 0.2 * u if key.endswith(".weight") else 0.1 * u
    else:
        gain = 1.75 if "hint_block" in key else 3 if key == "my_encoder.conv_out.weight" else 1
        values = u * gain * np.sqrt(3 / np.prod(shape[1:]))
    return torch.from_numpy(values).float()


def filled_state(layout):
    """Of the schedule's buffers only alphas_cumprod is ever read."""
    return {
        key: filled(key, shape) if "." in key else ALPHA_BAR.clone()
        for key, shape in layout.items()
    }


def published_layout(shared, name):
    return json.loads((shared / "paper" / name).read_text())


def layout_of(shape):
    return {
        original_name(name): list(original_shape(name, tuple(parameter.shape)))
        for name, parameter in Networks.without_weights(shape).named_parameters()
    }


def error(actual, expected):
    assert actual.shape == expected.shape
    return float((actual - expected).abs().max() / expected.abs().max())


def assert_same_levels(actual, expected):
    difference = (actual - expected.float()).abs()
    assert difference.max() <= 1
    assert (difference > 0).float().mean() <= 0.01


def planes(picture):
    """(h, w) or (h, w, 3) as (1, C, h, w)."""
    return torch.atleast_3d(picture).permute(2, 0, 1)[None]


def hints_of(golden):
    return planes(golden["in.hint_mscn"]) / 255, planes(golden["in.hint_luma"]) / 255


def conditions_of(golden):
    return Conditions(planes(golden["structure"]).double(), *hints_of(golden))
