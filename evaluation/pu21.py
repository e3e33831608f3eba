"""Perceptually uniform units (Mantiuk and Azimi 2021, banding with glare)."""

from torch import Tensor

WHITE = 203.0  # cd/m2
PU21_PEAK = 256.0


def pu21(light: Tensor) -> Tensor:
    """Of light whose 1.0 is white."""
    # Training calls this often, and torch's logarithm and exponential outrun its power.
    power = (0.9062562627 * (WHITE * light).clamp(0.005, 10_000).log()).exp()
    ratio = (0.353487901 + 0.3734658629 * power) / (1 + 8.277049286e-05 * power)
    return (596.3148142 * ((0.09150303166 * ratio.log()).exp() - 0.9099517204)).clamp(min=0)
