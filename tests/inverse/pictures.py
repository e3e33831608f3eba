"""Small made-up scenes, drawn otherwise than the ones that training draws."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch.nn import functional as F

from imaging.raster import Raster
from models.colour import luminance, srgb_decode, srgb_encode

HEIGHT, WIDTH = 192, 256
ROWS, COLUMNS = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")


def room(level=0.08, seed=0):
    """Patches of colour under uneven light, with texture at several scales."""
    generator = torch.Generator().manual_seed(seed)

    def noise(channels, cells, mode):
        values = torch.randn(1, channels, cells, cells, generator=generator)
        return F.interpolate(values, (HEIGHT, WIDTH), mode=mode)[0].permute(1, 2, 0)

    stops = (
        0.5 * noise(1, 4, "bicubic") + 0.5 * noise(1, 9, "nearest") + 0.2 * noise(3, 9, "nearest")
    )
    return level * (stops + 0.25 * noise(1, 40, "bicubic")).exp2()


def distance(row=60, column=150):
    return torch.hypot(ROWS - float(row), COLUMNS - float(column))


def lamp(colour=(1.0, 1.0, 1.0), peak=60):
    glow = peak / (1 + (distance() / 8) ** 2) ** 1.7
    return room(0.03) + glow[..., None] * torch.tensor(colour)


def photograph(scene):
    return srgb_decode((255 * srgb_encode(scene.clamp(0, 1))).round() / 255)


def decode(image):
    return srgb_decode(torch.from_numpy(np.array(image)) / 255)


def page(paper=255):
    image = Image.new("RGB", (600, 800), (paper,) * 3)
    text = "The quick brown fox jumps over the lazy dog, and then does so again.\n" * 32
    ImageDraw.Draw(image).text((50, 60), text, "black", font_size=15)
    return image


def screenshot():
    image = page().crop((-160, -50, 640, 450))
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0, 800, 50), "#2b579a")
    draw.rectangle((0, 50, 160, 500), "#eeeeee")
    draw.rounded_rectangle((20, 80, 140, 110), 6, "#d83b01")
    return image


def slide():
    ramp = np.linspace([20, 40, 110], [120, 60, 150], 360).astype(np.uint8)
    image = Image.fromarray(ramp[:, None].repeat(640, 1))
    draw = ImageDraw.Draw(image)
    draw.text((40, 20), "Results by quarter", "white", font_size=40)
    draw.ellipse((420, 120, 600, 300), "white")
    for bar, width in enumerate((3, 8, 20, 60)):
        draw.rectangle((40 + 80 * bar, 280 - 40 * bar, 40 + 80 * bar + width, 330), "white")
    return image


def codes_of(photo):
    return (255 * srgb_encode(photo.clamp(0, 1))).round().byte().numpy()


def stops_gained(result, photo):
    return (luminance(result) / luminance(photo)).log2()[..., 0]


def expand(mapper, photo):
    raster = Raster.of(photo.numpy())
    return mapper(torch.from_numpy(raster.sampled(*mapper.working_size(*raster.size)).array()))


def whole(renderer, photo):
    height, width, _ = photo.shape
    return renderer((width, height))(photo.contiguous().clone(), slice(None))


def scene_of(mapper, photo):
    return whole(expand(mapper, photo).gains.render, photo)


def display_of(mapper, photo, headroom=3.0):
    return whole(lambda size: expand(mapper, photo).display(size, headroom), photo)
