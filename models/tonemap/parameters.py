"""Every constant that shapes a tone-mapped picture. Lengths are pixels of the working size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fit:
    """The last refinement."""

    # A wide window near a strong edge takes all it sees for edge; a narrow one finds the texture.
    base_blurs: tuple[float, ...] = (1.5, 6.0)
    base_edge_stops: float = 0.45
    least_slope: float = 0.2
    flat_stops: float = 0.012
    flat_votes: float = 250.0
    flat_reach: float = 6.0
    gain_range: tuple[float, float] = (1.0, 2.2)
    # They keep the logits of the draft's black and white finite.
    black: float = 0.002
    white: float = 0.02
    # What pulls thin evidence of a local tone, and of a local gain, to nothing.
    tone_doubt: float = 0.01
    gain_doubt: float = 2e-4
    line_blur: float = 0.7
    line_doubt: float = 0.03
    bins: int = 24
    least_spacing_stops: float = 0.35
    cell: int = 8
    cell_blur: float = 3.0
    level_blur_stops: float = 1.0
    stiffness: float = 2e-3


@dataclass(frozen=True)
class Parameters:
    # Light this far under the scene's white is an empty background.
    deepest: float = 2.0**-24
    # Logarithms are taken of luminance plus this share of its 5th percentile.
    floor_share: float = 1 / 16
    # A lens spreads even the sun over its neighbours; a firefly or a broken pixel stands alone.
    stray_ratio: float = 2.0**12
    panorama_margin: int = 36
    grey_per_stop: float = 0.08
    greyed_spread_stops: tuple[float, float] = (1.5, 3.5)

    reader_side: int = 160
    # The light at which the reader is shown a scene's mid-tones.
    reader_exposure: float = 0.3
    # A region is what an edge-aware blur of this share of the picture's side leaves.
    region_blur: float = 0.04
    region_edge_stops: float = 1.0
    # The curves are straight between knots, in stops from the scene's mean.
    first_knot: float = -9.0
    knot_spacing: float = 1.5
    segments: int = 14
    middle_grey: float = 0.455
    # The logit from which a scene counts as dark, and how sharply.
    dark_threshold: float = 0.0
    decisiveness: float = 2.0
    # Added to the logit that light is raw, when the key is chosen: a key meant for a phone's HDR
    # leaves a real scene dark.
    raw_key_bias: float = 2.0
    # Finishing raw light's texture lowers the picture's mean by about this share.
    key_allowance: float = 0.04

    working_pixels: int = 160 * 224
    longest_side: int = 768
    steps: int = 2
    # A smaller share of the sample could not be seen, so none is drawn.
    least_share: float = 0.02
    # The most that a sample moves a tone, as a share of its way to black or to white.
    sample_room: float = 0.7
    # The finest texture is below the working size. This much is added to its contrast in raw light.
    crispness: float = 0.3
    # Between these local contrasts of the hint, the sample's share falls from all to the least.
    contrast_range: tuple[float, float] = (0.032, 0.055)
    least_want: float = 0.35
    # Above a sensor's noise at the working size. It also lets faint structure stay faint.
    mscn_eps_stops: float = 0.15
    hint_blur: float = 3.0
    # About the deviation of a photo from its hint, so that latents have unit variance.
    latent_scale: float = 0.1

    # Colour noise is measured between pixels of the upload this far apart.
    noise_lag: int = 4
    # It is smoothed from where it would show by the first of these levels, wholly by the second.
    noise_levels: tuple[float, float] = (2.0, 4.0)
    # A difference of colour this many times the noise is half kept.
    noise_margin: float = 3.5
    noise_blur: float = 1.5
    # Resampling rings around what is this far above its surroundings and the scene's mean.
    lamp_stops: float = 2.0
    lamp_blur: float = 3.0

    fit: Fit = Fit()
    compact_fit: Fit = Fit(black=2e-4, base_blurs=(1.2, 5.0), line_doubt=0.1)


PARAMETERS = Parameters()
