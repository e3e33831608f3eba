"""The constants of the paper's procedure."""

from dataclasses import dataclass

from models.tonemap import parameters as shared


@dataclass(frozen=True)
class Parameters:
    steps: int = 20
    gamma: float = 2.0
    guidance: float = 9.0
    lambda_factor: float = 25.5
    short_side: int = 960
    # Bounds the number of tiles of a very long image.
    long_side: int = 4 * 960
    box_share: float = 0.02
    colour_exponent: float = 0.5
    mapper: shared.Parameters = shared.PARAMETERS


PARAMETERS = Parameters()
