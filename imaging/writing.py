"""From a raster to the bytes of a file: upright, tagged, with its source's alpha and metadata."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from imaging import colour, transfer
from imaging.alpha import covering, glows, resized_alpha, reweighted, visible
from imaging.colour import Primaries
from imaging.declared import Request
from imaging.errors import ImageError
from imaging.formats import exr, heif, jpeg, jxl, png, radiance, tiff, ultrahdr, webp
from imaging.gainmap import computing
from imaging.gainmap.computing import GainMap
from imaging.metadata import Metadata, Policy
from imaging.picture import Encoded, Encoding, Picture
from imaging.quantise import Output
from imaging.raster import Floats, Raster

# A scene's sun would ask for far more, and a screen with less headroom than a file declares
# shows only a share of every gain in it.
_SCENE_HEADROOM = 4.0
_PQ_HEADROOM = 5.6
_SURVEY_SIZE = (256, 24)
# Denoisers and lossy codecs leave this much of a picture's typical light where there is none.
_FAINT = 0.05


@dataclass(frozen=True)
class _Writer:
    encode: Callable[[Output], bytes]
    media_type: str
    transfer: Literal["srgb", "pq", "linear"]
    bits: int
    alpha: Literal["straight", "premultiplied"] | None = "straight"
    max_side: int = 2**31 - 1


_SDR_WRITERS = {
    "jpeg": _Writer(jpeg.encode, "image/jpeg", "srgb", 8, None, 65_500),
    "png": _Writer(png.encode, "image/png", "srgb", 8),
    "png16": _Writer(png.encode, "image/png", "srgb", 16),
    "webp": _Writer(webp.encode, "image/webp", "srgb", 8, max_side=16_383),
    "tiff": _Writer(tiff.encode, "image/tiff", "srgb", 16),
    "avif": _Writer(heif.encode_avif, "image/avif", "srgb", 8, max_side=32_768),
}
_HDR_WRITERS = {
    "exr": _Writer(exr.encode, "image/x-exr", "linear", 16, "premultiplied"),
    "hdr": _Writer(radiance.encode, "image/vnd.radiance", "linear", 32, None),
    "png": _Writer(png.encode, "image/png", "pq", 16),
    "tiff": _Writer(tiff.encode, "image/tiff", "linear", 32, "premultiplied"),
    "avif": _Writer(heif.encode_avif, "image/avif", "pq", 10, max_side=32_768),
    "jxl": _Writer(jxl.encode, "image/jxl", "pq", 16),
}


def write_sdr(
    raster: Raster, format: str, source: Picture, *, quality: int = 92, metadata: Policy = "safe"
) -> Encoded:
    """Write display light from 0 to 1. `ultrahdr` adds a gain map back to the source's light."""
    if format == "ultrahdr":
        return _write_with_way_back(raster, source, quality, metadata)
    primaries = colour.DISPLAY_P3 if _has_wide_gamut(source.light) else colour.BT709
    return _write(raster, format, _SDR_WRITERS[format], primaries, source, quality, metadata)


def write_hdr(
    raster: Raster, format: str, source: Picture, *, quality: int = 92, metadata: Policy = "safe"
) -> Encoded:
    """Write light as it is: linear for `exr`, `hdr` and `tiff`, PQ for the others."""
    writer = _HDR_WRITERS[format]
    primaries = colour.BT2020 if writer.transfer == "pq" else colour.BT709
    return _write(raster, format, writer, primaries, source, quality, metadata)


def write_ultrahdr(
    base: Raster,
    sdr: Raster,
    hdr: Raster,
    source: Picture,
    *,
    headroom: float,
    quality: int = 92,
    metadata: Policy = "safe",
) -> Encoded:
    """Write the photo `base` with the gain map from `sdr` to `hdr`, which may both be smaller.

    If `base` is the source's own and came from a JPEG, that JPEG's image data is kept.
    """
    kept = source.metadata.for_output(metadata)
    if base is source.base and (original := source.jpeg):
        names = source.interpretation.primaries, source.interpretation.transfer
        primaries_name, transfer_name = ("icc" if name == "other" else name for name in names)
        encoding = Encoding(primaries_name, transfer_name)
        photo = Encoded(original.data, "image/jpeg", *base.size, encoding)
        kept = replace(kept, orientation=original.orientation, adobe_rgb=source.metadata.adobe_rgb)
    else:
        photo = write_sdr(base, "jpeg", source, quality=quality, metadata="none")
    # A gain for each channel lets a blown sunset be orange again, where one gain leaves it grey.
    # Tints are slight, so Display P3 is near enough to any other profile.
    primaries = colour.NAMED.get(photo.encoding.primaries, colour.DISPLAY_P3)
    return _with_gain_map(photo, computing.compute(sdr, hdr, headroom, primaries), kept)


def _write_with_way_back(raster: Raster, source: Picture, quality: int, policy: Policy) -> Encoded:
    photo = write_sdr(raster, "jpeg", source, quality=quality, metadata="none")
    # The map starts from what a viewer will decode, which is also cheaper than `raster` again.
    sdr = jpeg.decode(photo.data, Request()).light
    hdr = visible(source.light, source)
    headroom, scale = _PQ_HEADROOM, 1.0
    if source.scene_referred:
        headroom, scale = _SCENE_HEADROOM, _typical_luminance(sdr) / _typical_luminance(hdr)
    scale *= _shortfall(sdr, hdr, scale)
    hdr = hdr.mapped(lambda strip, _: np.multiply(strip, np.float32(scale), out=strip))
    gain_map = computing.compute(sdr, hdr, headroom)
    return _with_gain_map(photo, gain_map, source.metadata.for_output(policy))


def _shortfall(sdr: Raster, hdr: Raster, scale: float) -> float:
    """The least factor on `hdr` at which the brightest tenth of `sdr` is not dimmed."""
    size = min(256, sdr.width), min(128, sdr.height)
    shown, light = (
        colour.luminance(x.resized(*sdr.size).sampled(*size).array()) for x in (sdr, hdr)
    )
    bright = (shown >= np.percentile(shown, 90)) & (shown > 0) & (light > 0)
    stops = np.log2(scale * light[bright].astype(np.float64) / shown[bright])
    # What the sun gains makes up for nothing around it.
    steps = np.arange(0, 24, 1 / 32)
    enough = (step for step in steps if np.minimum(stops + step, 1).sum() >= 0)
    return float(2 ** next(enough, 0))


def _with_gain_map(photo: Encoded, gain_map: GainMap, metadata: Metadata) -> Encoded:
    encoding = replace(photo.encoding, headroom=gain_map.parameters.headroom)
    return replace(photo, data=ultrahdr.encode(photo.data, gain_map, metadata), encoding=encoding)


def _write(
    raster: Raster,
    format: str,
    writer: _Writer,
    primaries: Primaries,
    source: Picture,
    quality: int,
    policy: Policy,
) -> Encoded:
    if max(raster.size) > writer.max_side:
        raise ImageError(
            f"The picture is {raster.width}x{raster.height}, and {format} holds at most "
            f"{writer.max_side:,} pixels a side. Set max_size or choose another format."
        )
    alpha = None
    if source.alpha is not None:
        alpha = resized_alpha(source.alpha, raster.size)
        if (
            writer.alpha == "straight"
            and source.premultiplied
            and glows(source, _FAINT * _typical_luminance(source.light))
        ):
            alpha = covering(raster, alpha)
        # Without alpha, premultiplied light is the picture over black, as every format shows it.
        if source.premultiplied != (writer.alpha != "straight"):
            raster = reweighted(raster, alpha, divide=source.premultiplied)
    metadata = source.metadata.for_output(policy)
    alpha = alpha if writer.alpha else None
    output = Output(raster, alpha, primaries, writer.transfer, writer.bits, metadata, quality)
    scale = transfer.PQ_PEAK_NITS if writer.transfer == "pq" else transfer.WHITE_NITS
    encoding = Encoding(colour.NAMES[primaries], writer.transfer, scale)
    return Encoded(writer.encode(output), writer.media_type, *raster.size, encoding)


def _survey(raster: Raster) -> Floats:
    """A sparse grid of pixels: enough for statistics, at almost no cost."""
    return raster.sampled(*map(min, _SURVEY_SIZE, raster.size)).array()


def _typical_luminance(raster: Raster) -> float:
    luminance = colour.luminance(_survey(raster))
    lit = luminance[luminance > 1e-12]
    return float(np.median(lit)) if lit.size else 1.0


def _has_wide_gamut(light: Raster) -> bool:
    """Whether enough visible colour lies outside sRGB. The tags of the file play no part."""
    rows = _survey(light.draft or light)
    brightest, dimmest = colour.brightest_channel(rows), -colour.brightest_channel(-rows)
    visible = brightest > 0.25 * np.median(brightest)
    return bool(np.mean(visible & (dimmest < -0.02 * brightest)) > 0.01)
