"""Decodes a job's image, and remembers the last one that may come again."""

from collections.abc import Hashable
from dataclasses import replace

from imaging.picture import Picture
from imaging.raster import Raster
from imaging.reading import read
from pipeline.inputs import InputFile
from pipeline.kinds import Options

MOST_REMEMBERED_PIXELS = 50_000_000
MOST_DRAFT_PIXELS = 8_000_000


class Decoder:
    def __init__(self) -> None:
        self._remembered: dict[Hashable, Picture] = {}

    def __call__(
        self, file: InputFile, options: Options, max_pixels: int, enough: int | None
    ) -> Picture:
        key = (file.identity, enough, *options.decoding.items())
        if picture := self._remembered.get(key):
            return picture
        if file.identity:
            self._remembered.clear()
        picture = read(file.data, max_pixels=max_pixels, enough=enough, **options.decoding)
        if enough and picture.hdr:
            picture = replace(picture, light=_with_draft(picture.light, enough))
        if file.identity and picture.light.width * picture.light.height <= MOST_REMEMBERED_PIXELS:
            self._remembered[key] = picture
        return picture


def _with_draft(light: Raster, side: int) -> Raster:
    """The model's copy and the result's then take one pass over the pixels between them."""
    small = light.fitted(side)
    if small is light or small.width * small.height > MOST_DRAFT_PIXELS:
        return light
    return Raster.deferred(light.size, lambda: light, small.held())
