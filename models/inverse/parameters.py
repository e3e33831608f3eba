"""The inverse tone mapper's constants. Its version changes with any of them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """`level` is the square root of linear light: nearly as even as sRGB codes, and far cheaper."""

    # Every photo is seen as these squares, so its size and shape cannot change its look.
    working_side: int = 256
    scene_side: int = 128
    lattice_side: int = 64
    grid: int = 64
    coarsest_grid: int = 8

    # Codes that the response is read at: closer near black and white, where toe and shoulder lie.
    levels: tuple[int, ...] = (0, 2, 5, 10, *range(16, 233, 12), 240, 246, 250, 253, 255)
    last_trusted_level: int = 246
    mid_grey: float = 0.18
    # The natural logarithm of how much steeper or flatter than sRGB a response may be.
    steepest: float = 2.5
    table_size: int = 4096

    # Codes 232 to 253. A gentle onset keeps JPEG's ripples round white from turning into speckle.
    clip_onset: float = 0.9
    clip_full: float = 0.99
    shadow_onset: float = 0.35
    # About one and a half 8-bit codes, in level.
    ripple: float = 0.0065
    # In cells: how far the models look for the edge of a blown region.
    blown_reaches: tuple[float, ...] = (1.5, 4, 10)

    # The least and the most stops between the photo and each exposure.
    darker_stops: tuple[int, int] = (1, 6)
    brighter_stops: tuple[int, int] = (1, 4)
    # A light's colour is far surer than its strength, so the maps that tint it move more slowly.
    tint: float = 0.25
    # The light that crushed shadows get back at most, and the level round them that it takes.
    black_light: float = 0.004
    black_surround: float = 0.03

    surface_grid: int = 16
    # As a share of the photo's side: how far apart two parts of one surface may well lie.
    surface_reach: float = 0.22
    # In cells: a clipped area this small is as likely missed as seen.
    speck: float = 1.0

    # The lift is a sum of this many ramps, each of at most this many stops.
    lift_steps: int = 12
    steepest_lift: float = 0.45
    # In log odds of that most: how far one photo's ramps may lie from the usual ones.
    lift_range: float = 3.0
    # The share of a colour's largest channel, beside its luminance, in its brightness.
    vividness: float = 0.3
    # The log odds of being drawn at which a picture begins to be left alone, and wholly is.
    drawn_odds: tuple[float, float] = (0.0, 2.0)
    # The share of the headroom, or of the darker exposure's reach, above which stops roll off.
    knee: float = 0.6


PARAMETERS = Parameters()
