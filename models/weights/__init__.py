"""The bundled weights, and the safetensors layout that every model's weights share."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from models.errors import WeightsError

WEIGHTS = Path(__file__).parent
FORMAT_VERSION = "1"


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, Tensor]
    config: dict[str, Any]
    version: str


def save_weights(module: nn.Module, path: Path, config: dict[str, Any]) -> None:
    tensors = {name: value.cpu().contiguous() for name, value in module.state_dict().items()}
    settings = json.dumps(config, sort_keys=True)
    metadata = {"format": FORMAT_VERSION, "config": settings, "sha256": _digest(tensors, settings)}
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, metadata)
    partial.chmod(0o644)
    partial.replace(path)


def read_weights(path: Path) -> Weights:
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except FileNotFoundError:
        raise WeightsError(f"The weights {path} are missing. Install them again.") from None
    except (SafetensorError, OSError) as error:
        raise WeightsError(f"The weights {path} are damaged ({error}).") from error
    if metadata.get("format") != FORMAT_VERSION:
        raise WeightsError(f"{path} does not hold Dodgeburn weights of format {FORMAT_VERSION}.")
    digest = _digest(tensors, metadata.get("config", ""))
    if digest != metadata.get("sha256"):
        raise WeightsError(f"The weights {path} are damaged (their checksum does not match).")
    return Weights(tensors, json.loads(metadata["config"]), digest[:12])


def load_network[Network: nn.Module](
    path: Path, build: Callable[[Weights], Network], what: str, *, assign: bool = False
) -> tuple[Network, str]:
    """A frozen network and the version of its weights. `build` may add tensors that they lack."""
    weights = read_weights(path)
    try:
        network = build(weights)
        network.load_state_dict(weights.tensors, assign=assign)
    except (TypeError, RuntimeError) as error:
        raise WeightsError(f"{path} holds the weights of another model than {what}.") from error
    return network.eval().requires_grad_(False), weights.version


def model_version(parameters: Any, *weights_versions: str) -> str:
    """Changes whenever a field of the dataclass `parameters` does, or any of the weights."""
    described = json.dumps([asdict(parameters), weights_versions], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:12]


def _digest(tensors: dict[str, Tensor], settings: str) -> str:
    """Safetensors has no checksum, and a flipped bit would give wrong pictures silently."""
    digest = hashlib.sha256(settings.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
