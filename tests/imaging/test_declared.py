from io import BytesIO

import imagecodecs
import numpy as np
import pytest

from imaging.declared import Interpretation
from imaging.errors import ImageError
from imaging.reading import probe, read
from tests.imaging import scenes
from tests.imaging.scenes import assert_same_light, codes, exr, light_of, photo, scene
from tests.imaging.test_exr import planes
from tests.imaging.test_hdr_formats import dng, tiff, with_chunk
from tests.imaging.test_photos import SPACES

LIGHT = scene(0.9)
MATRICES = {
    "bt709": np.eye(3),
    "display-p3": scenes.TO_P3,
    "bt2020": scenes.TO_BT2020,
    "acescg": scenes.TO_AP1,
    "aces2065-1": scenes.TO_AP0,
}
CURVES = {"linear": lambda x: x, "srgb": scenes.srgb, "pq": scenes.pq, "hlg": scenes.hlg}
SAVERS = {
    "exr": lambda x: exr({"RGB": x.astype("f4")}, colorInteropID="lin_p3d65_scene"),
    "pfm": lambda x: b"PF\n96 64\n-1\n" + x[::-1].astype("<f4").tobytes(),
    "png": lambda x: imagecodecs.png_encode(codes(x, 16)),
    "tiff": lambda x: tiff(codes(x, 16), iccprofile=SPACES["p3"][1]),
    "jxl": lambda x: imagecodecs.jpegxl_encode(codes(x, 16), lossless=True, effort=1),
    "avif": lambda x: imagecodecs.avif_encode(codes(x, 12), 100, speed=10, bitspersample=12),
}


@pytest.mark.parametrize("format", SAVERS)
@pytest.mark.parametrize(
    ("primaries", "transfer"),
    [*((name, "linear") for name in MATRICES), *(("bt2020", name) for name in CURVES)],
)
def test_declared_colour_goes_before_tags_and_defaults(format, primaries, transfer):
    data = SAVERS[format](CURVES[transfer](LIGHT @ MATRICES[primaries].T))
    declared = {"primaries": primaries, "transfer": transfer}
    assert_same_light(light_of(data, **declared), LIGHT, 0.02)
    taken = read(data, **declared).interpretation
    assert taken == Interpretation(primaries, transfer, "option", "option")


@pytest.mark.parametrize(
    ("data", "declared", "taken"),
    [
        (photo(), {}, "bt709 srgb default default"),
        (photo(icc_profile=SPACES["p3"][1]), {}, "display-p3 srgb tag tag"),
        (photo("WEBP"), {"transfer": "pq"}, "bt2020 pq default option"),
        (photo("PNG"), {"primaries": "acescg"}, "acescg linear option default"),
        (exr({"RGB": LIGHT}), {}, "bt709 linear default default"),
        (exr({"RGB": LIGHT}, acesImageContainerFlag=1), {}, "aces2065-1 linear tag default"),
        (dng(), {}, "camera linear tag tag"),
    ],
    ids=range(7),
)
def test_a_picture_says_what_it_was_taken_for_and_why(data, declared, taken):
    assert read(data, **declared).interpretation == Interpretation(*taken.split())


def test_a_declaration_decides_what_is_hdr_and_overrules_an_unknown_tag():
    assert probe(BytesIO(photo()), transfer="hlg").hdr
    assert not probe(
        BytesIO(with_chunk(photo("PNG"), b"cICP", b"\x09\x10\0\1")), transfer="srgb"
    ).hdr
    unknown = with_chunk(photo("PNG"), b"cICP", b"\1\x63\0\1")
    with pytest.raises(ImageError, match="input_transfer"):
        read(unknown)
    assert_same_light(light_of(unknown, transfer="srgb"), scene())


def test_a_jpeg_whose_colour_is_declared_is_not_kept_with_its_own_tags():
    assert read(photo()).jpeg
    assert not read(photo(), primaries="display-p3").jpeg


def test_a_raw_file_takes_no_declaration():
    with pytest.raises(ImageError, match="sensor"):
        read(dng(), primaries="bt2020")


def test_a_header_lists_the_layers_that_hold_a_picture():
    data = exr(planes("V.AO.") | planes("V.Combined.") | planes("V.Normal.", names="XYZ"))
    assert probe(BytesIO(data)).layers == ("V.Combined", "V.AO")
