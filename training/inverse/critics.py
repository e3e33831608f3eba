"""The two losses that a network judges: perceptual, and mask-aware adversarial."""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from models.scene_reader import standardised
from training.pretrained import download, folded

BACKBONE = "timm/resnet18.a1_in1k"
LAYERS = ("conv1.", "bn1.", "layer1.")


class PerceptualLoss(nn.Module):
    """The distance between two pictures in the stem and first stage of a frozen ResNet-18."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self.stem = _folded(tensors, "conv1", "bn1", stride=2)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                _folded(tensors, f"layer1.{block}.conv1", f"layer1.{block}.bn1"),
                nn.ReLU(),
                _folded(tensors, f"layer1.{block}.conv2", f"layer1.{block}.bn2"),
            )
            for block in range(2)
        )
        self.requires_grad_(False)

    @classmethod
    def pretrained(cls) -> "PerceptualLoss":
        return cls(download(BACKBONE))

    def _features(self, picture: Tensor) -> list[Tensor]:
        stem = F.relu(self.stem(standardised(picture)))
        features = F.max_pool2d(stem, 3, 2, 1)
        for block in self.blocks:
            features = F.relu(features + block(features))
        return [stem, features]

    def forward(self, picture: Tensor, label: Tensor) -> Tensor:
        pairs = zip(self._features(picture), self._features(label), strict=True)
        return torch.stack([F.l1_loss(ours, theirs) for ours, theirs in pairs]).mean()


def _folded(tensors: dict[str, Tensor], convolution: str, norm: str, stride: int = 1) -> nn.Conv2d:
    state = folded(tensors, convolution, norm)
    outputs, inputs, side, _ = state["weight"].shape
    layer = nn.Conv2d(inputs, outputs, side, stride, side // 2)
    layer.load_state_dict(state)
    return layer


class MaskedAdversary(nn.Module):
    """A patch discriminator that is shown, and scored on, only what the photo had clipped."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.judge = nn.Sequential(
            nn.Conv2d(4, width, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(width, 2 * width, 4, 2, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(2 * width, 1, 3, padding=1),
        )

    def forward(self, picture: Tensor, label: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Least-squares losses of the generator and of the discriminator.

        Neither has a gradient for the other's parameters, so one optimiser can serve both.
        """
        # Outside the mask both show the label: the rim is context, but gives nothing away.
        fake = torch.cat([torch.lerp(label, picture, mask), mask], 1) * 2 - 1
        real = torch.cat([label, mask], 1) * 2 - 1
        weight = F.avg_pool2d(mask, 4)

        def miss(verdict: Tensor, wanted: float) -> Tensor:
            return (weight * (verdict - wanted).square()).sum() / (weight.sum() + 1)

        frozen = {name: value.detach() for name, value in self.judge.named_parameters()}
        generator = miss(functional_call(self.judge, frozen, fake), 1)
        return generator, miss(self.judge(real), 1) + miss(self.judge(fake.detach()), 0)
