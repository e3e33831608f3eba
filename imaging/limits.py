"""The most that a file may ask of a decoder. Each is checked from headers, before allocating."""

from imaging.errors import TooLargeError, TooManyPixelsError

DEFAULT_MAX_PIXELS = 200_000_000
MAX_SIDE = 2**17
# How far tiles may reach past the picture, if that is more than the picture's own area.
MAX_TILE_OVERHANG = 2048**2
# Deflate, at its very best, holds 1,032 grey pixels in a byte.
MAX_PIXELS_PER_BYTE = 2048
# A black 8K frame or a blank A4 page at 600 dpi may take only a few hundred bytes.
PIXELS_FOR_ANY_FILE = 8192 * 4320
# Each is a pass over the whole picture, and may take ten bytes. Encoders write about a dozen.
MAX_JPEG_SCANS = 100

# Metadata beyond these is left out, since the picture is whole without it.
MAX_METADATA = 2**21
MAX_PROFILE = 2**24
MAX_XMP_NODES = 50_000
MAX_XMP_DEPTH = 32
MAX_XMP_NAMESPACE = 256


def check_size(width: int, height: int, pixels: int, file_size: int, max_pixels: int) -> None:
    if pixels > max_pixels:
        raise TooManyPixelsError(pixels, max_pixels)
    if max(width, height) > MAX_SIDE:
        raise TooLargeError(
            f"The image is {width:,} by {height:,} pixels, and the limit for a side is "
            f"{MAX_SIDE:,}. Send a smaller image."
        )
    if pixels > (backed := PIXELS_FOR_ANY_FILE + MAX_PIXELS_PER_BYTE * file_size):
        raise TooLargeError(
            f"The file claims {pixels:,} pixels in {file_size:,} bytes, and the limit for so "
            f"small a file is {backed:,}. Crop it to what it shows, or export it again."
        )


def check_tiles(width: int, height: int, tile_width: int, tile_height: int) -> None:
    covered = (width + -width % tile_width) * (height + -height % tile_height)
    if covered - width * height > max(width * height, MAX_TILE_OVERHANG):
        raise TooLargeError(
            f"The image's tiles are {tile_width:,} by {tile_height:,} pixels, and reach more "
            f"than the limit of {MAX_TILE_OVERHANG:,} pixels past it. Save it with smaller tiles."
        )


def check_coded(coded: int, stated: int) -> None:
    """For a codec that believes its own header, not that of the file around it."""
    if coded > 4 * stated + 2**16:
        raise TooLargeError(
            f"The image data is far larger than the file says: {coded:,} pixels in place of "
            f"{stated:,}. Export it again."
        )
