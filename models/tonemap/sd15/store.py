"""The imported model: a folder, or a Hugging Face repository, with one safetensors file."""

import re
from dataclasses import asdict
from pathlib import Path

from huggingface_hub import hf_hub_download

from models.errors import WeightsError
from models.tonemap.sd15.networks import Networks, Shape
from models.weights import load_network, save_weights

FILE_NAME = "sd15.safetensors"
HOW_TO_MAKE = "`dodgeburn import-checkpoint FILE -o FOLDER` makes one from the authors' checkpoint."


def save_networks(networks: Networks, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_weights(networks, folder / FILE_NAME, asdict(networks.shape))


def read_networks(source: str) -> tuple[Networks, str]:
    """The networks, on the CPU in float32, and their version."""
    return load_network(
        _locate(source), lambda x: Networks.without_weights(Shape(**x.config)), "sd15", assign=True
    )


def _locate(source: str) -> Path:
    if not source:
        raise WeightsError(f"Set DODGEBURN_SD15_SOURCE to the sd15 model's folder. {HOW_TO_MAKE}")
    folder = Path(source).expanduser()
    if (folder / FILE_NAME).is_file():
        return folder / FILE_NAME
    if folder.exists() or not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source):
        raise WeightsError(f"{source} is not a folder with {FILE_NAME}. {HOW_TO_MAKE}")
    try:
        return Path(hf_hub_download(source, FILE_NAME))
    # The hub's errors and those of its HTTP client have no base in common.
    except Exception as error:
        raise WeightsError(
            f"{source} is not a folder, and Hugging Face gave no {FILE_NAME} for that id "
            f"({type(error).__name__}). {HOW_TO_MAKE}"
        ) from error
