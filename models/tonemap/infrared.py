"""Fusion of a visible and a near-infrared image, from their average as in the paper."""

from torch import Tensor

from models.colour import luminance


def infrared_gain(visible: Tensor, infrared: Tensor) -> float:
    """What brings the infrared image, whose exposure is its own, to the visible one's level."""
    y, nir = (luminance(image).clamp_min(0) for image in (visible, infrared))
    return float(y.sqrt().mean() ** 2 / (nir.sqrt().mean() ** 2).clamp_min(1e-30))


def fuse(visible: Tensor, infrared: Tensor, gain: float) -> Tensor:
    """The two luminances averaged as a screen would show them, with the visible colours."""
    y, nir = (luminance(image).clamp_min(0) for image in (visible, infrared))
    fused = ((y.sqrt() + (gain * nir).sqrt()) / 2) ** 2
    # Where the visible image is black its colour is noise, so the added light is grey.
    grey = (fused / 16).clamp_min(1e-30)
    return (visible + grey) * (fused / (y + grey))
