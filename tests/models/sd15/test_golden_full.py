"""The published layout and the original's outputs at full width, which take about 12 GB."""

import pytest
import torch
from safetensors.torch import load_file

from models.tonemap.sd15.checkpoint import CLIP, DERIVED, convert
from models.tonemap.sd15.networks import Shape
from models.tonemap.sd15.noise import NoisePass, Text
from models.tonemap.sd15.prompts import clip_layout
from tests.models.sd15.reference import (
    error,
    filled_state,
    hints_of,
    layout_of,
    published_layout,
)

pytestmark = pytest.mark.paper


def test_every_published_key_is_accounted_for(shared):
    published = published_layout(shared, "layout.json")
    clip = {CLIP + name: list(shape) for name, shape in clip_layout(768).items()}
    assert published.keys() >= DERIVED
    del published[f"{CLIP}embeddings.position_ids"]  # counts from 0 to 76
    assert layout_of(Shape()) | clip == {k: v for k, v in published.items() if k not in DERIVED}


@pytest.mark.slow
@torch.inference_mode()
def test_full_width_outputs(shared):
    golden = load_file(shared / "paper" / "golden-full.safetensors")
    networks = convert(filled_state(published_layout(shared, "layout.json")))
    z, t = golden["in.noise"], torch.tensor([751])
    noise = NoisePass(networks, Text(networks, golden["in.context_cond"]), z, t)
    residuals = noise.residuals(networks.control.embed(*hints_of(golden)))
    outputs = {
        "control.04": residuals[4],
        "control.12": residuals[12],
        "eps.cond": noise.predict(residuals)[0],
        "vae.image": networks.decode(z),
        "aux.latent": networks.auxiliary(golden["vae.image"], t),
    }
    errors = {name: error(output, golden[name]) for name, output in outputs.items()}
    print(errors)
    assert networks.shape == Shape()
    assert max(errors.values()) < 5e-5
