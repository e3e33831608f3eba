"""Small scenes, and the colour maths that tests need, written apart from the code under test."""

from io import BytesIO

import numpy as np
import OpenEXR
from PIL import Image

from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import probe, read

WIDTH, HEIGHT = 96, 64
WEIGHTS = np.array([0.2126, 0.7152, 0.0722])
# From linear BT.709, as published.
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], WEIGHTS, [0.0193, 0.1192, 0.9505]])
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
TO_ADOBE = np.array([[0.7151, 0.2849, 0], [0, 1, 0], [0, 0.0412, 0.9588]])
TO_PROPHOTO = np.array(
    [[0.5293, 0.3301, 0.1406], [0.0984, 0.8735, 0.0282], [0.0169, 0.1177, 0.8655]]
)
TO_AP0 = np.array([[0.4397, 0.383, 0.1773], [0.0898, 0.8134, 0.0968], [0.0175, 0.1115, 0.8707]])
TO_AP1 = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0135], [0.0206, 0.1096, 0.8698]])

# How a picture is stored under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def scene(peak=1.0, width=WIDTH, height=HEIGHT):
    """Smooth coloured light that no flip or turn leaves the same."""
    y, x = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    level = 0.06 * (peak / 0.06) ** (0.7 * x + 0.3 * y)
    return (level[..., None] * np.dstack([1 - 0.5 * y, 0.9 + 0 * x, 0.4 + 0.5 * x])).astype("f4")


def ramp_alpha():
    return np.tile(np.linspace(0, 1, WIDTH, dtype="f4"), (HEIGHT, 1))


def srgb(light):
    light = np.clip(light, 0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def from_srgb(signal):
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def pq(light):
    power = (np.maximum(light, 0) * 0.0203) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    shown = light * 0.203
    seen = shown * (shown @ [0.2627, 0.678, 0.0593])[..., None] ** (1 / 1.2 - 1)
    upper = 0.17883277 * np.log(np.maximum(12 * seen - 0.28466892, 1e-9)) + 0.55991073
    return np.where(seen <= 1 / 12, np.sqrt(3 * seen), upper)


def codes(signal, bits=8):
    return np.ascontiguousarray(np.rint(signal * (2**bits - 1)), "u1" if bits == 8 else "u2")


def saved(samples, format, **options):
    file = BytesIO()
    image = samples if isinstance(samples, Image.Image) else Image.fromarray(samples)
    image.save(file, format, **options)
    return file.getvalue()


def photo(format="JPEG", orientation=1, tags=None, **options):
    exif = Image.Exif()
    exif.update({0x0112: orientation, **(tags or {})})
    samples = codes(srgb(STORED[orientation](scene())))
    return saved(samples, format, exif=exif.tobytes(), **{"quality": 95} | options)


def exr(channels, **header):
    file = BytesIO()
    OpenEXR.File(header, {k: np.ascontiguousarray(v) for k, v in channels.items()}).write(file)
    return file.getvalue()


def picture(light, **fields):
    return Picture(Raster.of(light), **fields)


def light_of(data, **options):
    """Decodes a file, and checks on the way that its header told the truth."""
    header, decoded = probe(BytesIO(data), **options), read(data, **options)
    assert (header.width, header.height) == decoded.light.size
    assert (header.hdr, header.has_gain_map) == (decoded.hdr, decoded.has_gain_map)
    return decoded.light.array()


def stops_apart(found, wanted):
    assert found.shape == wanted.shape
    return np.abs(np.log2(np.maximum(found, 1e-4) / np.maximum(wanted, 1e-4)))


def assert_same_light(found, wanted, stops=0.03):
    """Nineteen samples in twenty are within `stops`."""
    assert np.percentile(stops_apart(found, wanted), 95) < stops
