"""From the authors' file, through the command and the service, to a picture."""

import io

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from safetensors.torch import save_file

from cli.main import main
from imaging.picture import Picture
from imaging.raster import Raster
from imaging.writing import write_hdr
from models.tonemap.mapper import Controls, ToneMapper
from models.tonemap.sd15.backbone import Sd15Backbone
from models.tonemap.sd15.last_step import last_step
from models.tonemap.sd15.parameters import Parameters
from models.tonemap.sd15.store import FILE_NAME
from pipeline.core import Pipeline
from pipeline.kinds import TonemapOptions
from tests.models.sd15.reference import planes
from tests.service.deployment import Deployment


def run_import(*arguments):
    return CliRunner().invoke(main, ["import-checkpoint", *map(str, arguments)])


def stored(scene):
    light = Raster.of(scene.numpy())
    return write_hdr(light, "exr", Picture(light)).data


def pixels(data):
    return torch.from_numpy(np.array(Image.open(io.BytesIO(data)))).float()


def ramp(height, width):
    return torch.logspace(-2, 2, width)[None, :, None].repeat(height, 1, 3)


@pytest.mark.paper
def test_a_narrow_checkpoint_is_imported_and_served(narrow_state, narrow, golden, tmp_path):
    checkpoint, prompts, folder = (tmp_path / name for name in ("last.ckpt", "prompts", "sd15"))
    torch.save({"state_dict": narrow_state, "epoch": 199, "optimizer_states": []}, checkpoint)
    save_file(
        {"conditional": golden["in.context_cond"], "unconditional": golden["in.context_uncond"]},
        prompts,
    )
    imported = run_import(checkpoint, "-o", folder, "--embeddings", prompts, "--tile", 128)
    assert imported.exit_code == 0, imported.output

    # Values that a half-float file holds exactly.
    scene = golden["in.hdr"].half().float()
    with Deployment(tmp_path / "service") as service:
        service.start_redis()
        service.start_api()
        refused = service.post(stored(scene), model="sd15")
        assert refused.is_error
        assert "dodgeburn worker --model sd15" in refused.json()["detail"]

        service.start_worker("sd15", sd15_source=folder, sd15_exact=True)
        assert "sd15" in service.client.get("/models").text
        job = service.ended(service.submit(stored(scene), model="sd15", format="png", steps=2))
        assert job["status"] == "succeeded", job
        picture = pixels(service.client.get(f"/jobs/{job['id']}/result").content)

    backbone = Sd15Backbone(narrow, "test", exact=True)
    conditions = backbone.conditions(planes(scene))
    draft = ToneMapper(backbone).draft(conditions, Controls(steps=2), lambda _: None)
    expected = (255 * last_step(draft, planes(scene))).clamp(0, 255).round()
    assert job["result"]["model_version"].endswith("-exact")
    assert (planes(picture) - expected).abs().max() <= 1


@pytest.mark.parametrize(
    ("exact", "short_side", "max_size", "size"),
    [
        (False, 960, None, (40, 60)),
        (True, 20, None, (40, 60)),
        (True, 960, 30, (20, 30)),
    ],
    ids=["default", "exact-above-the-working-size", "exact-reduced"],
)
def test_each_last_step_gives_the_size_asked(tiny, monkeypatch, exact, short_side, max_size, size):
    smaller = Parameters(short_side=short_side)
    monkeypatch.setattr("models.tonemap.sd15.backbone.PARAMETERS", smaller)
    pipeline = Pipeline(ToneMapper(Sd15Backbone(tiny, "test", exact=exact)), model="sd15")
    options = TonemapOptions(model="sd15", format="png", steps=1, max_size=max_size)
    picture = pixels(pipeline.run(stored(ramp(40, 60)), options).data)
    assert picture.shape == (*size, 3)
    assert picture.std() > 1


def test_another_file_is_refused_and_nothing_is_written(tmp_path):
    save_file({"fc.weight": torch.ones(2, 2)}, tmp_path / "resnet")
    result = run_import(tmp_path / "resnet", "-o", tmp_path / "sd15")
    assert result.exit_code == 1
    assert "another model" in result.output
    assert not (tmp_path / "sd15").exists()


def test_a_model_in_the_folder_is_kept(tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"trained for a week")
    result = run_import(tmp_path / FILE_NAME, "-o", tmp_path)
    assert "--force" in result.output
    assert (tmp_path / FILE_NAME).read_bytes() == b"trained for a week"


def test_tensors_that_are_not_needed_are_named_and_passed_over(tiny_state, tiny_prompts, tmp_path):
    checkpoint, prompts = tmp_path / "last.ckpt", tmp_path / "prompts"
    torch.save(tiny_state | {"model_ema.decay": torch.ones(1)}, checkpoint)
    torch.save(dict(zip(["unconditional", "conditional"], tiny_prompts, strict=True)), prompts)
    result = run_import(checkpoint, "-o", tmp_path / "sd15", "--embeddings", prompts)
    assert result.exit_code == 0 and (tmp_path / "sd15" / FILE_NAME).exists()
    assert "1 tensors that it does not need: model_ema.decay\n" in result.output
