"""Every tensor that the original implementation gave at narrow width, within its limit."""

import pytest
import torch
from torch.nn.functional import mse_loss

from models.tonemap.mapper import Controls, ToneMapper
from models.tonemap.sampler import ddim
from models.tonemap.sd15 import hints
from models.tonemap.sd15.backbone import Sd15Backbone
from models.tonemap.sd15.last_step import last_step
from models.tonemap.sd15.noise import NoisePass, Text
from models.tonemap.sd15.schedule import ALPHA_BAR
from models.tonemap.structure import refine_structure
from models.tonemap.tiles import Tiling
from tests.models.sd15.reference import assert_same_levels, conditions_of, error, hints_of, planes
from training.tonemap.sd15 import NoisyLatent

pytestmark = pytest.mark.paper


@pytest.fixture
def backbone(narrow):
    return Sd15Backbone(narrow, "test", exact=True)


def test_noise_levels(golden):
    assert error(ALPHA_BAR, golden["alphas_cumprod"]) < 1e-5


def test_structure(backbone, golden):
    structure = backbone.conditions(planes(golden["in.hdr"])).structure
    assert error(structure, planes(golden["structure"])) < 1e-5


def test_hints_agree_with_the_golden_inputs(golden):
    y = hints.hint_luma(hints.over_peak(planes(golden["in.hdr"]).double()))
    luma_hint = hints.luma_hint_of(hints.log_tones(y, torch.tensor(1000.0)))
    assert_same_levels((255 * hints.mscn_hint_of(y)).round(), planes(golden["in.hint_mscn"]))
    assert_same_levels((255 * luma_hint).round(), planes(golden["in.hint_luma"]))


def test_control_residuals_and_noise_with_both_prompts_in_one_batch(narrow, backbone, golden):
    embedded = narrow.control.embed(*hints_of(golden))
    noise = NoisePass(narrow, backbone.text, golden["in.noise"], torch.tensor([951]))
    residuals = noise.residuals(embedded)
    unconditional, conditional = noise.predict(residuals)

    assert error(embedded[1], golden["hint.luma"]) < 5e-5
    assert len(residuals) == 13
    for index, residual in enumerate(residuals):
        assert error(residual[-1:], golden[f"control.{index:02}"]) < 5e-5
    assert error(conditional, golden["eps.cond"]) < 5e-5
    assert error(unconditional, golden["eps.uncond"]) < 5e-5
    assert error(noise.predict(None)[1], golden["eps.no_control"]) < 5e-5


def test_codec(narrow, golden):
    image = golden["vae.image"]
    posterior = narrow.vae.encode(image).latent_dist
    assert error(narrow.decode(golden["vae.latent"]), image) < 5e-5
    assert error(posterior.mean, golden["vae.mean"]) < 5e-5
    assert error(posterior.logvar, golden["vae.logvar"]) < 5e-5
    assert error(narrow.auxiliary(image, torch.tensor([751])), golden["aux.latent"]) < 5e-5


def test_first_refinement(backbone, golden):
    conditions = conditions_of(golden)
    denoiser, step = backbone.denoiser(conditions), backbone.schedule(20)[0]
    x0 = denoiser.predict_clean(golden["in.noise"], step)
    image = refine_structure(denoiser.decode(x0), conditions.structure, backbone.settings.gamma)
    assert error(x0, golden["sro.x0"]) < 5e-5
    assert error(image, golden["sro.image"]) < 5e-5
    assert error(denoiser.encode(image, step), golden["sro.x0_refined"]) < 5e-5


def test_twenty_steps_as_the_tone_mapper_takes_them(backbone, golden, monkeypatch):
    latents = []

    def from_golden_noise(denoiser, z, schedule, refinement, on_step):
        assert z.shape == golden["in.noise"].shape
        return ddim(denoiser, golden["in.noise"], schedule, refinement, latents.append)

    monkeypatch.setattr("models.tonemap.draft.ddim", from_golden_noise)
    draft = ToneMapper(backbone).draft(conditions_of(golden), Controls(), lambda _: None)
    assert error(torch.cat(latents), golden["sample.latents"]) < 2e-4
    assert error(backbone.networks.decode(latents[-1]), golden["sample.image"]) < 2e-4
    assert_same_levels((255 * draft).round(), planes(golden["sample.uint8"]))


def test_last_step(golden):
    draft, scene = planes(golden["sample.uint8"]) / 255, planes(golden["in.hdr"])
    plain, smooth = (255 * last_step(draft, scene, smooth=smooth) for smooth in (False, True))
    assert error(plain, planes(golden["post.image"])) < 1e-5
    assert_same_levels(plain.clamp(0, 255).round(), planes(golden["post.uint8"]))
    assert_same_levels(smooth.clamp(0, 255).round(), planes(golden["post.smooth_uint8"]))


def test_tiles_merge(golden):
    tiling = Tiling(height=27, width=37, side=16, stride=8)
    origins = [[y, x] for y in tiling.origins(27) for x in tiling.origins(37)]
    merged = tiling.merge(golden["tiling.tiles"].permute(0, 3, 1, 2).float())
    assert origins == golden["tiling.origins"].tolist()
    assert error(merged, planes(golden["tiling.image"])) < 1e-5


def test_training_losses(narrow, golden):
    text, noise = Text(narrow, golden["in.context_cond"]), golden["train.noise"]
    embedded = narrow.control.embed(*hints_of(golden))
    noisy = NoisyLatent(narrow, text, embedded, golden["in.noise"], noise, torch.tensor([301]))
    assert error(mse_loss(noisy.predicted(), noise)[None], golden["train.loss1"]) < 1e-5
    assert error(mse_loss(noisy.recomputed(), noise)[None], golden["train.loss2"]) < 1e-5
