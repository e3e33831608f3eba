"""The constants of the merge. A level is an sRGB code from 0 to 255, whatever a frame's depth."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    # Frames are halved until they have at most so many pixels.
    tracking_pixels: int = 1_200_000
    grid_pixels: int = 400_000

    corners: int = 400
    rigidity: float = 0.02
    """The pull of a homography towards a plain turn and shift, as a number of corners."""
    still: float = 0.2
    """A frame that moved fewer pixels than this is not resampled."""
    least_likeness: float = 0.35
    """The correlation of two frames' coarse detail, under which they show different scenes."""
    least_levels: float = 4.0
    least_detail: float = 1.6
    """With fewer levels in common, or coarse detail of fewer, frames' likeness is not known."""
    least_sound: float = 1e-3
    """They are then merged as they lie, if both measured this share of the pixels."""

    black: float = 3.0
    """The level under which a pixel tells nothing."""
    clip_fade: tuple[float, float] = (22.0, 6.0)
    """Levels under the ceiling between which a pixel loses its say."""
    knots: int = 36
    smoothness: float = 30.0
    least_span: float = 0.4
    """The stops that a bracket must span to tell a curve."""
    powers: tuple[float, float] = (0.5, 1.6)
    """The range of the mid-tones' light that EXIF may imply, against sRGB's."""
    exif_slack: float = 0.2
    """Stops by which a step in the pixels may differ from EXIF's, and EXIF still be believed."""

    least_tint: tuple[float, float] = (0.15, 0.28)
    """Stops between which a change of white balance from frame to frame comes to be believed."""

    shot_noise: float = 0.01
    read_noise: float = 0.004
    """The light at which the sensor's read noise equals its shot noise."""
    code_noise: float = 1.5
    """What rounding and compression add, in levels. It is doubled at black."""
    least_noise: float = 0.25
    """The share of that variance which even the cleanest frames are taken to have."""
    agreement: float = 5.0
    """A squared difference this many times the usual one is still noise."""
    resampled_agreement: float = 1.3
    """The same for a frame that had to be resampled, which blurs its finest detail."""
    grid_agreement: float = 8.0
    """The same for cells, which have little noise but bear every fault of the curve."""
    colour_error: float = 0.06
    """The share by which a pixel's other channels may be off once one has clipped."""

    moved_levels: float = 3.0
    moved_share: float = 0.12
    """A small copy has moved where it is off by those levels and this share of its light."""
    margin: int = 3
    """Cells of the grid round what moved that are rejected with it."""
    stir: int = 3
    """Cells by which a thing may move, and a darker frame still give the highlights round it."""
    worth_following: float = 5e-4
    """The share of cells that must have moved next to clipped ones, for a flow to be sought."""
    flow_gain: tuple[float, float] = (1.2, 1.5)
    """How many times smaller a flow must make the difference, to be used at all and in full."""
    longest_flow: float = 0.008
    """As a share of the longer side. Longer ones would drag a clipped background along."""
    hidden: tuple[float, float] = (0.5, 0.75)
    """Shares of a clipped pixel's light between which a darker frame stops being an occluder."""
    least_share: float = 0.08
    """A frame is skipped in tiles where it would count for less than this."""


PARAMETERS = Parameters()
