"""The trained inverse tone mapper."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from models.inverse.evidence import Evidence, read_scene, squared
from models.inverse.expansion import Expansion
from models.inverse.lift import describe
from models.inverse.look import Look
from models.inverse.network import Architecture, Stack, StackNetwork
from models.inverse.parameters import PARAMETERS as P
from models.inverse.stack import smoothstep
from models.scene_reader import Features, scene_reader
from models.weights import WEIGHTS, Weights, load_network, model_version, read_weights, save_weights

BUNDLED = WEIGHTS / "inverse.safetensors"
_FIRST_ARCHITECTURE: dict[str, Any] = {"surfaces": False, "bounded": False}
# Layers that the first release's weights lack. Untrained, they add nothing.
_LATER_LAYERS = ("darker.grain.", "brighter.grain.", "scene.", "black.", "fusion.weigh.")


def load_stack(path: Path) -> tuple[StackNetwork, str]:
    """The network in a file of any release, and the version of its weights."""

    def build(weights: Weights) -> StackNetwork:
        network = StackNetwork(Architecture(**_FIRST_ARCHITECTURE | weights.config))
        spare = {k: x for k, x in network.state_dict().items() if k.startswith(_LATER_LAYERS)}
        if "lift.usual" not in weights.tensors:
            bundled = read_weights(BUNDLED).tensors
            spare |= {name: x for name, x in bundled.items() if name.startswith("lift.")}
        weights.tensors.update(spare | weights.tensors)
        return network

    return load_network(path, build, "the inverse tone mapper")


def save_stack(network: StackNetwork, folder: Path) -> None:
    save_weights(network, folder / BUNDLED.name, asdict(network.architecture))


@dataclass(frozen=True)
class InverseToneMapper:
    network: StackNetwork
    version: str

    @classmethod
    def load(cls, device: torch.device | str = "cpu", path: Path = BUNDLED) -> "InverseToneMapper":
        network, version = load_stack(path)
        # Older weights borrow the bundled lift.
        others = read_weights(BUNDLED).version, scene_reader(torch.device(device)).version
        return cls(network.to(device), model_version(P, version, *others))

    @staticmethod
    def working_size(width: int, height: int) -> tuple[int, int]:
        """Each side is bounded on its own: the network sees every shape as a square."""
        return min(width, P.working_side), min(height, P.working_side)

    @torch.no_grad()
    def __call__(
        self, photo: Tensor, look: Look | None = None, *, full_circle: bool = False
    ) -> Expansion:
        """From (h, w, 3) linear pixels on the model's device, picked at the working size.

        Averages would mix clipped pixels with others, which looks like a camera's shoulder.
        """
        planes = _planes(photo)
        scene = read_scene(planes)
        look = look or self._look(planes, scene)
        stack = self._stack(planes, scene, look)
        if full_circle:
            turned = planes.roll(P.working_side // 2, -1)
            stack = _without_seam(stack, self._stack(turned, read_scene(turned), look))
        return Expansion(planes, look, stack)

    @torch.no_grad()
    def look(self, photo: Tensor) -> Look:
        """The look alone, at about half the cost."""
        planes = _planes(photo)
        return self._look(planes, read_scene(planes))

    def _look(self, planes: Tensor, scene: Features) -> Look:
        lift, drawn = self.network.lift(describe(planes, scene))
        photographic = 1 - smoothstep(drawn, *P.drawn_odds)
        curve = self.network.reader.read(planes)
        return Look(photographic * curve[0], photographic * lift[0], photographic)

    def _stack(self, planes: Tensor, scene: Features, look: Look) -> Stack:
        made = self.network(Evidence.of(planes, look.curve[None]), scene)
        stops = made.darker.stops[0], made.brighter.stops[0]
        return Stack(*stops, made.highlights[0], made.shadows[0], made.weights[0])


def _planes(photo: Tensor) -> Tensor:
    return squared(photo.permute(2, 0, 1)[None].contiguous())


def _without_seam(stack: Stack, turned: Stack) -> Stack:
    """Near a panorama's ends, the maps of the same photo turned by half take over."""

    def joined(maps: Tensor, other: Tensor) -> Tensor:
        from_middle = torch.linspace(-1, 1, P.grid, device=maps.device).abs()
        maps = maps.lerp(other.roll(P.grid // 2, -1), smoothstep(from_middle, 0.25, 0.75))
        # Enlargement does not wrap, so the two outermost columns must agree.
        ends = maps[..., :: P.grid - 1]
        ends.copy_(ends.mean(-1, keepdim=True))
        return maps

    return Stack(stack.down.maximum(turned.down), stack.up, *map(joined, stack[2:], turned[2:]))
