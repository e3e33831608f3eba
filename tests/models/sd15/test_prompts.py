import pytest

from models.tonemap.sd15.prompts import clip_layout, embed_prompts
from tests.models.sd15.reference import filled

# From CLIPTextModel of transformers 5.27.1 with the same weights: channel 0 of tokens 0, 1, 2, 76.
EMPTY = [0.0437936, -0.3885475, -0.4333840, 0.1797350]
COMMA = [0.0437936, 0.4936078, 0.1327063, 0.0277436]


def test_prompts_are_embedded_as_by_transformers():
    prompts = embed_prompts({name: filled(name, shape) for name, shape in clip_layout(24).items()})
    assert prompts.shape == (2, 77, 24)
    assert prompts[:, [0, 1, 2, 76], 0].flatten().tolist() == pytest.approx(EMPTY + COMMA, abs=1e-5)
