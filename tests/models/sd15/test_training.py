import argparse

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from models.tonemap.sd15.noise import NoisePass, Text
from models.tonemap.sd15.store import read_networks, save_networks
from training.loop import Run
from training.tonemap.__main__ import main
from training.tonemap.sd15 import STAGES, Stage, add_arguments, stages
from training.tonemap.sd15_examples import Examples


@pytest.fixture
def photos(tmp_path):
    """Smaller than a crop, and of two shapes."""
    folder = tmp_path / "photos"
    folder.mkdir()
    for index, size in enumerate([(60, 40), (50, 90)]):
        colours = np.random.default_rng(index).integers(256, size=(4, 4, 3), dtype=np.uint8)
        Image.fromarray(colours).resize(size).save(folder / f"{index}.png")
    return folder


def changed_parts(before, after):
    old = before.state_dict()
    return {name.split(".")[0] for name, x in after.state_dict().items() if not x.equal(old[name])}


def train_both(start, photos, out, *options):
    folders = ["--init", start, "--photos", photos, "--out", out]
    main(["--model", "sd15", "--tile", "64", *map(str, folders), *options])
    return [read_networks(str(out / stage))[0] for stage in STAGES]


def test_each_stage_changes_its_own_part_and_nothing_else(tiny, tiny_folder, photos, tmp_path):
    first, second = train_both(tiny_folder, photos, tmp_path, "--steps", "2", "--batch", "2")
    assert changed_parts(tiny, first) == {"control"}
    assert changed_parts(first, second) == {"auxiliary"}
    assert len(list(tmp_path.glob("*/sheet-*.png"))) == 2


@pytest.mark.paper
@pytest.mark.slow
def test_both_losses_fall_at_narrow_width(narrow, photos, tmp_path):
    def loss(networks, part):
        stage = Stage(networks, part, Examples(photos, 64), batch_size=16, learning_rate=0)
        torch.manual_seed(1)
        with torch.no_grad():
            return float(
                stage.requires_grad_(False)(stage.batch(np.random.default_rng(1)), 0)["noise"]
            )

    save_networks(narrow, tmp_path / "start")
    options = ["--steps", "80", "--batch", "2", "--learning-rate", "3e-4"]
    first, second = train_both(tmp_path / "start", photos, tmp_path, *options)
    for part, before, after in [("control", narrow, first), ("auxiliary", first, second)]:
        losses = loss(before, part), loss(after, part)
        print(part, losses)
        assert losses[1] < 0.9 * losses[0]
        assert changed_parts(before, after) == {part}


def test_a_new_control_branch_copies_the_base_and_leaves_it_as_it_was(
    tiny_state, tiny_prompts, photos, tmp_path
):
    plain = {name: x for name, x in tiny_state.items() if name.startswith(("model.", "first_"))}
    save_file(plain | {"model_ema.decay": torch.tensor(0.999)}, tmp_path / "base")
    unconditional, conditional = (x.clone() for x in tiny_prompts)
    save_file({"conditional": conditional, "unconditional": unconditional}, tmp_path / "prompts")
    parser = argparse.ArgumentParser()
    add_arguments(parser)
    arguments = parser.parse_args(
        [f"--base={tmp_path / 'base'}", f"--embeddings={tmp_path / 'prompts'}", "--tile=64"],
        argparse.Namespace(photos=photos, batch=1),
    )
    networks = next(stages(arguments, Run(tmp_path, minutes=1)))[0].networks

    hint = torch.rand(1, 1, 64, 64)
    z, t = torch.randn(1, 4, 8, 8), torch.tensor([500])
    noise = NoisePass(networks, Text(networks, networks.prompts), z, t)
    controlled = noise.predict(noise.residuals(networks.control.embed(hint, hint)))
    assert not any(parameter.is_meta for parameter in networks.parameters())
    assert torch.equal(networks.control.net.conv_in.weight, networks.unet.conv_in.weight)
    torch.testing.assert_close(controlled, noise.predict(None))
