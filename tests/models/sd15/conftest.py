import pytest
import torch
from safetensors.torch import load_file

from models.tonemap.sd15.checkpoint import convert
from models.tonemap.sd15.store import save_networks
from tests.models.sd15.reference import (
    NARROW,
    TINY,
    filled,
    filled_state,
    layout_of,
    published_layout,
)


@pytest.fixture(scope="package")
def golden(shared):
    return load_file(shared / "paper" / "golden-narrow.safetensors")


@pytest.fixture(scope="package")
def narrow_state(shared):
    return filled_state(published_layout(shared, "layout-narrow.json"))


@pytest.fixture(scope="package")
def narrow(narrow_state, golden):
    prompts = torch.cat([golden["in.context_uncond"], golden["in.context_cond"]])
    return convert(narrow_state, prompts, NARROW.tile).requires_grad_(False)


@pytest.fixture(scope="package")
def tiny_state():
    """A checkpoint that needs no reference data."""
    return filled_state(layout_of(TINY))


@pytest.fixture(scope="package")
def tiny_prompts():
    return filled("prompts", (2, 77, TINY.context_width)) * 40


@pytest.fixture(scope="package")
def tiny(tiny_state, tiny_prompts):
    return convert(tiny_state, tiny_prompts, TINY.tile).requires_grad_(False)


@pytest.fixture(scope="package")
def tiny_folder(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sd15")
    save_networks(tiny, folder)
    return folder
