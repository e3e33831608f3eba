import struct
import zlib

import imagecodecs
import numpy as np
import pytest

from imaging.errors import ImageError
from imaging.reading import read
from tests.imaging.scenes import (
    HEIGHT,
    STORED,
    WIDTH,
    assert_same_light,
    codes,
    light_of,
    scene,
    srgb,
)
from tests.imaging.test_hdr_formats import tiff

LIGHT = scene(4)


def by_hand(segments, tags, width=WIDTH, height=HEIGHT, places=(273, 279)):
    """A TIFF with its directory last, then the values of its tags."""
    sizes = [len(segment) for segment in segments]
    tags = {256: [width], 257: [height], 262: [2], 277: [3], **tags}
    tags |= {places[0]: np.cumsum([8, *sizes[:-1]]).tolist(), places[1]: sizes}
    start, entries, values = 8 + sum(sizes), b"", b""
    for tag, numbers in sorted(tags.items()):
        packed = struct.pack(f"<{len(numbers)}I", *numbers)
        place = (start + 6 + 12 * len(tags) + len(values)).to_bytes(4, "little")
        entries += struct.pack("<HHI", tag, 4, len(numbers)) + (place if numbers[1:] else packed)
        values += packed if numbers[1:] else b""
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    return b"II*\0" + struct.pack("<I", start) + b"".join(segments) + directory + values


def predicted_float24(samples, stride):
    triples = np.frombuffer(imagecodecs.float24_encode(samples.ravel(), byteorder=">"), "u1")
    split = (
        triples.reshape(len(samples), -1, 3).transpose(0, 2, 1).reshape(len(samples), -1, stride)
    )
    return zlib.compress(np.diff(split, axis=1, prepend=np.uint8(0)).tobytes())


@pytest.mark.parametrize("missing", [1, 4, 12, 20, 40])
def test_a_directory_that_is_cut_off_is_refused(missing):
    data = by_hand([LIGHT.tobytes()], {258: [32] * 3, 339: [3] * 3})
    assert_same_light(light_of(data), LIGHT)
    with pytest.raises(ImageError, match="damaged"):
        read(data[:-missing])


def test_floats_of_three_bytes_with_a_predictor():
    strips = [predicted_float24(LIGHT[top : top + 24], 3) for top in (0, 24, 48)]
    data = by_hand(strips, {258: [24] * 3, 259: [8], 278: [24], 317: [3], 339: [3] * 3})
    assert_same_light(light_of(data), LIGHT, 0.001)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize(("across", "down"), [(1, 1), (2, 1), (2, 2)])
def test_ycbcr_with_any_subsampling(across, down, orientation):
    signal = 255 * srgb(STORED[orientation](scene()))
    height, width, _ = signal.shape
    luma = signal @ [0.299, 0.587, 0.114]
    planes = luma, 128 + (signal[..., 2] - luma) / 1.772, 128 + (signal[..., 0] - luma) / 1.402
    y, cb, cr = (
        plane.reshape(height // down, down, -1, across).swapaxes(1, 2).reshape(-1, across * down)
        for plane in planes
    )
    units = np.rint(np.column_stack([y, cb.mean(1), cr.mean(1)])).astype("u1")
    tags = {258: [8] * 3, 262: [6], 274: [orientation], 530: [across, down]}
    assert_same_light(light_of(by_hand([units.tobytes()], tags, width, height)), scene(), 0.08)


@pytest.mark.parametrize("codec", ["jpeg", "png", "webp", "jpegxl", "jpeg2000"])
def test_tiles_that_are_images_themselves(codec):
    assert_same_light(
        light_of(tiff(codes(srgb(scene())), compression=codec, tile=(32, 48))), scene(), 0.12
    )


def test_light_at_no_alpha_survives_in_integers():
    alpha = np.zeros((HEIGHT, WIDTH))
    alpha[:8] = 1
    picture = read(tiff(codes(np.dstack([srgb(scene()), alpha]), 16), extrasamples=["assocalpha"]))
    over_black = srgb(picture.light.array()) * picture.alpha[..., None] / 65535
    np.testing.assert_allclose(over_black, srgb(scene()), atol=1e-3)
