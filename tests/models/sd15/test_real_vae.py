"""Structure refinement through Stable Diffusion's real decoder."""

import pytest
import torch
from diffusers import AutoencoderKL

from models.tonemap.sampler import Refinement, ddim
from models.tonemap.sd15.hints import structure_of
from models.tonemap.sd15.networks import LATENT_SCALE, Networks, Shape
from models.tonemap.sd15.schedule import ddim_steps
from models.tonemap.structure import luma, mscn

pytestmark = pytest.mark.download

SIDE = 128


class KnownPicture:
    """Always predicts one latent. The VAE's encoder stands in for the unpublished auxiliary one."""

    def __init__(self, networks, picture):
        self.networks = networks
        self.decode = networks.decode
        self.latent = self.encode(picture, None)

    def predict_clean(self, z, step):
        return self.latent

    def encode(self, image, step):
        self.encoded = image
        return self.networks.vae.encode(image).latent_dist.mode() * LATENT_SCALE


def blobs(cells, channels):
    coarse = torch.rand(1, channels, cells, cells, generator=torch.Generator().manual_seed(cells))
    return torch.nn.functional.interpolate(coarse, SIDE, mode="bicubic").clamp(0, 1)


def correlation(a, b):
    return float(torch.corrcoef(torch.stack([a.flatten().double(), b.flatten().double()]))[0, 1])


@torch.inference_mode()
def test_refinement_brings_in_the_scenes_structure_and_keeps_the_tones():
    networks = Networks.without_weights(Shape())
    real = AutoencoderKL.from_pretrained("stabilityai/sd-vae-ft-mse")
    networks.vae.load_state_dict(real.state_dict(), assign=True)
    picture = 1.2 * blobs(3, 3) - 0.6 + 0.3 * (blobs(20, 1) - 0.5)
    structure = structure_of(2 ** (10 * (blobs(16, 1) > 0.5) + 2 * blobs(32, 1)).double())
    denoiser = KnownPicture(networks, picture)

    def sampled(refine_at):
        refinement = Refinement(structure, 2.0, refine_at)
        z = ddim(denoiser, torch.zeros(1, 4, 16, 16), ddim_steps(1), refinement, lambda _: None)
        return denoiser.decode(z)

    plain, refined = sampled([]), sampled([0])
    before, given, after = (
        correlation(mscn(luma(x), 1e-3), structure) for x in (plain, denoiser.encoded, refined)
    )
    drift = torch.nn.functional.avg_pool2d(refined - plain, 16).abs().max()
    print(f"correlation {before:.3f}, refined {given:.3f}, decoded {after:.3f}; drift {drift:.3f}")
    assert (plain - picture).abs().mean() < 0.05
    assert abs(before) < 0.1
    assert given > 0.7
    # A latent holds little of such fine structure, which is why a last step puts it in again.
    assert after > 2 * abs(before)
    assert drift < 0.1
