from io import BytesIO

import numpy as np
import OpenEXR
import pytest

from imaging.errors import ImageError
from imaging.raster import Raster
from imaging.reading import probe, read
from imaging.writing import write_hdr
from tests.imaging import scenes
from tests.imaging.scenes import HEIGHT, WIDTH, assert_same_light, exr, light_of, scene

LIGHT = scene(50)
COMPRESSIONS = [name for name in dir(OpenEXR) if name.endswith("_COMPRESSION")]


def planes(prefix, light=LIGHT, names="RGB"):
    return {prefix + name: light[..., index] for index, name in enumerate(names)}


def window(left, top, width, height):
    return np.array([left, top], "i4"), np.array([left + width - 1, top + height - 1], "i4")


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_every_compression_is_read(compression, dtype):
    data = exr({"RGB": LIGHT.astype(dtype)}, compression=getattr(OpenEXR, compression))
    assert_same_light(light_of(data), LIGHT, 0.06)


def test_tiles_are_read():
    data = exr({"RGB": LIGHT}, type=OpenEXR.tiledimage, tiles=OpenEXR.TileDescription())
    np.testing.assert_array_equal(light_of(data), LIGHT)


@pytest.mark.parametrize(
    "channels",
    [
        planes("BG.Combined."),
        planes("", names="rgb"),
        planes("beauty.", names=("red", "green", "blue")),
        planes("View.AO.", LIGHT * 0) | planes("View.Combined.") | {"View.Depth.Z": LIGHT[..., 0]},
        planes("") | planes("albedo.", LIGHT * 0) | planes("N.", LIGHT * 0, "XYZ"),
        planes("") | {"G": LIGHT[..., 1].astype("f2"), "A": np.ones((HEIGHT, WIDTH), "f2")},
    ],
)
def test_the_finished_picture_is_found_without_being_named(channels):
    assert_same_light(light_of(exr(channels)), LIGHT, 0.002)


@pytest.mark.parametrize("layer", ["View.Diffuse", "Diffuse", "diffuse"])
def test_a_layer_is_picked_by_name(layer):
    data = exr(planes("View.Combined.") | planes("View.Diffuse.", LIGHT / 2))
    np.testing.assert_array_equal(light_of(data, layer=layer), LIGHT / 2)


def test_an_unknown_layer_is_answered_with_those_that_exist():
    with pytest.raises(ImageError, match=r"no layer named 'sky'.*'diffuse'"):
        read(exr(planes("") | planes("diffuse.")), layer="sky")


def test_parts_are_layers_and_the_first_is_the_default():
    parts = [OpenEXR.Part({}, {"RGB": LIGHT * gain}, name) for name, gain in (("l", 1), ("r", 2))]
    OpenEXR.File(parts).write(file := BytesIO())
    np.testing.assert_array_equal(light_of(file.getvalue()), LIGHT)
    np.testing.assert_array_equal(light_of(file.getvalue(), layer="r"), LIGHT * 2)
    assert probe(file).pixels == WIDTH * HEIGHT


def test_luminance_alone_is_grey():
    np.testing.assert_array_equal(light_of(exr({"Y": LIGHT[..., 1]})), LIGHT[..., [1, 1, 1]])


def test_luminance_and_chroma_become_colour():
    y = (LIGHT @ scenes.WEIGHTS).astype("f4")
    data = exr({"Y": y, "RY": LIGHT[..., 0] / y - 1, "BY": LIGHT[..., 2] / y - 1})
    assert_same_light(light_of(data), LIGHT, 0.002)


@pytest.mark.parametrize(
    ("matrix", "header"),
    [
        (scenes.TO_XYZ, {"chromaticities": (1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 1 / 3, 1 / 3)}),
        (
            scenes.TO_AP0,
            {"chromaticities": (0.7347, 0.2653, 0.0, 1.0, 1e-4, -0.077, 0.32168, 0.33767)},
        ),
        (scenes.TO_AP1, {"colorInteropID": "lin_ap1_scene"}),
    ],
)
def test_other_primaries_are_converted(matrix, header):
    data = exr({"RGB": (LIGHT @ matrix.T).astype("f4")}, **header)
    assert_same_light(light_of(data), LIGHT, 0.005)


def test_impossible_chromaticities_are_refused():
    data = exr({"RGB": LIGHT}, chromaticities=(0.64, 0.33, 0.3, 0.6, 0.15, 0.06, 1e30, 0.33))
    with pytest.raises(ImageError, match="chromaticities"):
        read(data)


def test_the_display_window_pads_and_crops():
    data = exr(
        {"RGB": LIGHT},
        dataWindow=window(-6, 10, WIDTH, HEIGHT),
        displayWindow=window(0, 0, 120, 50),
    )
    wanted = np.zeros((50, 120, 3), "f4")
    wanted[10:, :90] = LIGHT[:40, 6:]
    np.testing.assert_array_equal(light_of(data), wanted)


def test_a_huge_display_window_counts_against_the_limit():
    data = exr({"RGB": LIGHT}, displayWindow=window(0, 0, 50_000, 50_000))
    with pytest.raises(ImageError, match="2,500,000,000 pixels"):
        read(data)


def test_light_under_zero_alpha_is_kept_and_an_empty_alpha_hides_nothing():
    partly = read(exr({"RGBA": np.dstack([LIGHT, scenes.ramp_alpha()])}))
    np.testing.assert_array_equal(partly.light.array(), LIGHT)
    np.testing.assert_array_equal(partly.alpha, scenes.ramp_alpha())
    assert read(exr({"RGBA": np.dstack([LIGHT, LIGHT[..., 0] * 0])})).alpha is None


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_pixels_that_are_not_finite_are_mended_from_their_neighbours(bad, dtype):
    spoiled = LIGHT.astype(dtype)
    spoiled[0, 0] = spoiled[20, 30, 1] = spoiled[-1, 50] = bad
    light = read(exr({"RGB": spoiled})).light
    assert scenes.stops_apart(light.array(), LIGHT).max() < 0.2
    np.testing.assert_allclose(light.rows(slice(20, 21))[0], light.array()[20], rtol=1e-6)
    assert_same_light(light.resized(9, 6).array(), Raster.of(LIGHT).resized(9, 6).array())


def test_an_overflowed_sun_stays_bright_and_absurd_values_stay_finite():
    spoiled = LIGHT.copy()
    spoiled[10:20, 10:20], spoiled[30:40, 10:20], spoiled[50] = np.inf, np.nan, 3e38
    light = light_of(exr({"RGB": spoiled}, colorInteropID="lin_ap0_scene"))
    assert np.isfinite(light * light).all()
    assert light[15, 15].min() > LIGHT.max()


def test_deep_data_is_refused_with_the_remedy():
    deep = np.empty((2, 2), object)
    for index in np.ndindex(2, 2):
        deep[index] = np.ones(2, "f4")
    data = exr({"Z": deep}, type=OpenEXR.deepscanline, compression=OpenEXR.ZIPS_COMPRESSION)
    with pytest.raises(ImageError, match=r"deep data.*Flatten"):
        probe(BytesIO(data))


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("in_parts", [False, True])
def test_of_many_passes_only_one_counts_and_is_read(in_parts, tiled):
    light = scene(50, 16, 2048).astype("f2")
    header = {"dataWindow": window(-3, -9, 16, 2048), "displayWindow": window(-3, -9, 16, 2048)}
    if tiled:
        header |= {"type": OpenEXR.tiledimage, "tiles": OpenEXR.TileDescription()}
    passes = {f"V.{name}.": light / 2 for name in "stuvwxyz"} | {"V.Combined.": light}
    groups = [{k: v.copy() for k, v in planes(*each).items()} for each in passes.items()]
    groups[-1]["V.Depth.Z"] = light[..., 0].astype("f4")
    if not in_parts:
        groups = [{name: plane for group in groups for name, plane in group.items()}]
    parts = [OpenEXR.Part(dict(header), group, str(n)) for n, group in enumerate(groups)]
    OpenEXR.File(parts).write(file := BytesIO())
    data = file.getvalue()
    np.testing.assert_array_equal(read(data, max_pixels=16 * 2048).light.array(), light)
    np.testing.assert_array_equal(light_of(data, layer="v.t"), light / 2)
    with pytest.raises(ImageError, match="cut off"):
        read(data[:-100])


def test_a_pass_is_picked_from_a_file_with_a_preview():
    ids = np.arange(HEIGHT * WIDTH, dtype="u4").reshape(HEIGHT, WIDTH)
    data = exr(planes("") | {"object.id": ids}, preview=OpenEXR.PreviewImage(4, 4))
    np.testing.assert_array_equal(light_of(data), LIGHT)
    np.testing.assert_array_equal(light_of(data, layer="object")[..., 0], ids)


@pytest.mark.parametrize("height", [32, 65, 100])
def test_a_large_picture_is_written_a_band_at_a_time(height, monkeypatch):
    monkeypatch.setattr("imaging.formats.exr._BAND_PIXELS", 40 * WIDTH)
    stored = np.random.default_rng(0).random((height, WIDTH, 4)).astype("f2")
    source = read(exr({"RGBA": stored}))
    file = OpenEXR.File(BytesIO(write_hdr(source.light, "exr", source).data))
    np.testing.assert_array_equal(file.channels()["RGBA"].pixels, stored)
    for name in ("dataWindow", "displayWindow"):
        np.testing.assert_array_equal(file.header()[name], window(0, 0, WIDTH, height))
