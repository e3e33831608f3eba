from copy import deepcopy

import numpy as np
import OpenEXR
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from evaluation.cameras import PLAIN, RAMP, expose, random_response, undoing_curve
from evaluation.panoramas import Panorama, load_panoramas, view
from models.inverse import InverseToneMapper
from models.inverse.mapper import BUNDLED
from models.inverse.network import Architecture, StackNetwork
from models.inverse.parameters import PARAMETERS
from models.inverse.response import level_light
from tests.inverse.pictures import codes_of, lamp, room
from training.inverse.__main__ import BLOCKS, main
from training.inverse.critics import MaskedAdversary, PerceptualLoss
from training.inverse.labels import best_stops, classical_merge
from training.inverse.recipe import LossWeights, StackRecipe
from training.inverse.scenes import Scenes
from training.muon import Muon


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("training.inverse.__main__.LIFT_STEPS", 3)
    for name in ("street_01", "street_02", "hotel_room"):
        OpenEXR.File({}, {"RGB": lamp()[:128].numpy().copy()}).write(str(tmp_path / f"{name}.exr"))
    (tmp_path / "photos").mkdir()
    Image.fromarray((255 * room().clamp(0, 1).sqrt()).byte().numpy()).save(
        tmp_path / "photos/room.png"
    )
    (phones := tmp_path / "phones").mkdir()
    (phones / "manifest.tsv").write_text("file\trepo\nlamp.jpg\tone")
    Image.fromarray(codes_of(lamp())).save(phones / "lamp.jpg")
    Image.fromarray(codes_of(lamp() / 4)[..., 1] // 2).save(phones / "lamp.gain.png")
    return tmp_path


@pytest.fixture
def perceptual():
    """The backbone's layout, with random weights."""
    torch.manual_seed(0)
    tensors = {"conv1.weight": torch.randn(8, 3, 7, 7) / 12}
    for prefix in ("", "layer1.0.", "layer1.1."):
        for n in (1, 2):
            tensors.setdefault(f"{prefix}conv{n}.weight", torch.randn(8, 8, 3, 3) / 8)
            for part in ("weight", "bias", "running_mean", "running_var"):
                tensors[f"{prefix}bn{n}.{part}"] = torch.rand(8) + 0.5
    return PerceptualLoss(tensors)


def test_a_location_is_never_on_both_sides_of_the_split(folder):
    assert [p.name for p in load_panoramas(folder, held_out=False)] == ["street_01", "street_02"]
    assert [p.name for p in load_panoramas(folder, held_out=True)] == ["hotel_room"]


@pytest.mark.parametrize(("yaw", "pitch"), [(0, 0), (90, 30), (-135, -45)])
def test_a_view_looks_where_it_is_told(yaw, pitch):
    latitude, longitude = np.mgrid[89.5:-90:-1, -179.5:180]
    angles = Panorama("angles", np.dstack([longitude, latitude, latitude]).astype(np.float32))
    assert view(angles, (9, 5), yaw=yaw, pitch=pitch)[2, 4, :2] == pytest.approx(
        (yaw, pitch), abs=0.1
    )


def test_every_response_rises_from_black_to_white():
    rng = np.random.default_rng(0)
    tables = np.stack([random_response(rng) for _ in range(200)])
    assert np.diff(tables).min() > -1e-3
    assert tables[:, 0] == pytest.approx(0) and tables[:, -1] == pytest.approx(255)
    assert np.ptp(tables[:, 1738]) > 50  # Mid-grey


def test_the_curve_that_undoes_a_response_is_its_difference_from_srgb():
    assert undoing_curve(PLAIN) == pytest.approx(0)
    light = level_light("cpu").numpy() * 2 ** undoing_curve(255 * RAMP**0.5)
    assert light[4:] / light[-1] == pytest.approx(
        (np.array(PARAMETERS.levels[4:]) / 255) ** 2, rel=1e-3
    )


def test_muon_moves_every_direction_of_a_layer_alike_and_fits_a_target():
    torch.manual_seed(0)
    layer, target = torch.nn.Conv2d(2, 8, 3), torch.randn(8, 2, 3, 3)
    optimizer, start = Muon(layer.parameters(), 0), layer.weight.detach().clone()
    layer.weight.grad = target * torch.logspace(0, -1.5, 8)[:, None, None, None]
    optimizer.step()
    moves = torch.linalg.svdvals((layer.weight - start).flatten(1))
    assert moves.max() < 2 * moves.min()

    for group in optimizer.param_groups:
        group["lr"] = 0.05
    for _ in range(300):
        optimizer.zero_grad()
        (F.mse_loss(layer.weight, target) + layer.bias.sub(1).square().mean()).backward()
        optimizer.step()
    assert F.mse_loss(layer.weight, target) < 0.01 and layer.bias.sub(1).abs().max() < 0.01


def test_a_resumed_muon_takes_the_same_step():
    def stepped(layer, optimizer):
        layer(torch.ones(8)).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        return layer.weight

    layer = torch.nn.Linear(8, 8)
    optimizer = Muon(layer.parameters(), 0.1)
    stepped(layer, optimizer)
    twin = deepcopy(layer)
    resumed = Muon(twin.parameters(), 0.1)
    resumed.load_state_dict(deepcopy(optimizer.state_dict()))
    assert torch.equal(stepped(twin, resumed), stepped(layer, optimizer))


def test_exposure_clips_the_share_asked_for():
    assert (expose(lamp().numpy(), 0.05).max(-1) > 1).mean() == pytest.approx(0.05, abs=1e-3)


def test_a_merge_of_true_exposures_is_the_scene():
    light, stops = torch.logspace(-3, 0.85, 50), [-3.0, 0.0, 2.0]
    merged = classical_merge([(light * 2**s).clamp(max=1) for s in stops], stops)
    torch.testing.assert_close(merged, light, rtol=0.01, atol=0)


def test_the_darker_label_just_holds_the_highlights():
    scenes = torch.stack([torch.logspace(-2, np.log10(peak), 999) for peak in (1.9, 7.5, 30)])
    assert best_stops(scenes)[0].tolist() == [1, 3, 5]


def test_the_perceptual_loss_minds_lost_texture(perceptual):
    label = room().permute(2, 0, 1)[None, :, :64, :64].sqrt()
    slightly, very = (F.avg_pool2d(label, k, 1, k // 2, count_include_pad=False) for k in (3, 15))
    assert 0 == perceptual(label, label) < perceptual(slightly, label) < perceptual(very, label)


@pytest.mark.download
def test_the_pretrained_backbone_loads():
    picture = torch.rand(1, 3, 32, 32)
    assert PerceptualLoss.pretrained()(picture, picture.flip(-1)) > 0


def test_the_adversary_acts_only_inside_the_mask_and_keeps_the_players_apart():
    adversary, mask = MaskedAdversary(), torch.zeros(1, 1, 16, 16)
    mask[..., :8] = 1
    picture = torch.rand(1, 3, 16, 16, requires_grad=True)
    generator, discriminator = adversary(picture, torch.rand(1, 3, 16, 16), mask)
    players = [picture, adversary.judge[0].weight]
    pull, leak = torch.autograd.grad(generator, players, allow_unused=True)
    assert pull[..., :8].any() and not pull[..., 8:].any() and leak is None
    leak, pull = torch.autograd.grad(discriminator, players, allow_unused=True)
    assert pull.any() and leak is None


def test_every_loss_reaches_the_darker_model_and_the_scene_losses_reach_the_fusion(
    folder, perceptual
):
    network = StackNetwork(Architecture(4))
    recipe = StackRecipe(
        network, Scenes.load(folder, folder / "photos"), LossWeights(), perceptual, 4
    )
    losses = recipe(recipe.batch(np.random.default_rng(0)), 0)

    def reaches(name, layer):
        return torch.autograd.grad(losses[name], layer.weight, retain_graph=True)[0].any()

    for name in ("l1", "log_error", "rim", "exposures", "progressive", "perceptual", "adversarial"):
        assert reaches(name, network.darker.heads[2]), name
    assert reaches("stops", network.darker.stops)
    assert reaches("exposures", network.brighter.heads[0])
    assert reaches("l1", network.fusion.body[2]) and reaches("log_error", network.fusion.body[2])


@pytest.mark.parametrize("without", [[], BLOCKS])
def test_one_command_trains_all_stages_and_repeats_exactly(folder, without):
    versions = []
    for out in (folder / "first", folder / "second"):
        data = [f"--panoramas={folder}", f"--photos={folder / 'photos'}", f"--out={out}"]
        small = ["--steps=3", "--shots=16", "--batch=2", "--width=4", "--perceptual-loss=0"]
        main([*data, *small, f"--phones={folder / 'phones'}", "--without", *without])
        mapper = InverseToneMapper.load(path=out / "inverse.safetensors")
        versions.append(mapper.version)
    assert versions[0] == versions[1]
    assert mapper.network.reader.head.weight.any() and mapper.network.darker.heads[0].weight.any()
    assert mapper.network.lift.zones.weight.any() and list(out.glob("lift/sheet-*.png"))
    assert list(out.glob("sheet-*.png")) and list(out.glob("reader/sheet-*.png"))


@pytest.mark.parametrize("option", ["reader", "start"])
def test_training_goes_on_from_the_bundled_weights_and_keeps_their_reader(folder, mapper, option):
    data = [f"--panoramas={folder}", f"--photos={folder / 'photos'}", f"--out={folder / 'out'}"]
    main(
        [
            *data,
            f"--{option}={BUNDLED}",
            "--stages=stack",
            "--steps=1",
            "--batch=1",
            "--perceptual-loss=0",
        ]
    )
    ours = InverseToneMapper.load(path=folder / "out" / BUNDLED.name).network
    assert torch.equal(ours.reader.head.weight, mapper.network.reader.head.weight)
    stems = [network.darker.down[0].weight for network in (ours, mapper.network)]
    assert torch.allclose(*stems, atol=0.01) == (option == "start")
