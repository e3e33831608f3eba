import shutil

import pytest
import torch

from models.errors import WeightsError
from models.tonemap import sd15
from models.tonemap.sd15.store import FILE_NAME, read_networks
from models.weights import WEIGHTS


def test_a_folder_gives_back_the_model(tiny, tiny_folder):
    networks, _ = read_networks(str(tiny_folder))
    assert networks.shape == tiny.shape
    torch.testing.assert_close(networks.state_dict(), tiny.state_dict(), rtol=0, atol=0)


def test_a_hub_id_is_downloaded(tiny_folder, monkeypatch):
    hub = {("studio/tone-mapper", FILE_NAME): str(tiny_folder / FILE_NAME)}
    monkeypatch.setattr("models.tonemap.sd15.store.hf_hub_download", lambda *asked: hub[asked])
    assert sd15.load("studio/tone-mapper", "cpu", exact=True).version.endswith("-exact")
    with pytest.raises(WeightsError, match=r"Hugging Face gave no .* import-checkpoint"):
        sd15.load("studio/other", "cpu", exact=True)


@pytest.mark.parametrize("name", ["", "absent"])
def test_a_folder_without_the_model_says_how_to_make_one(name, tmp_path):
    with pytest.raises(WeightsError, match=r"is not a folder with .* import-checkpoint"):
        read_networks(str(tmp_path / name))


def test_no_source_does_not_mean_the_current_folder(tiny_folder, monkeypatch):
    monkeypatch.chdir(tiny_folder)
    with pytest.raises(WeightsError, match="DODGEBURN_SD15_SOURCE"):
        read_networks("")


def test_another_models_weights_are_refused(tmp_path):
    shutil.copy(WEIGHTS / "compact.safetensors", tmp_path / FILE_NAME)
    with pytest.raises(WeightsError, match="another model"):
        read_networks(str(tmp_path))
