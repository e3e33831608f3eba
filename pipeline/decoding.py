"""Decodes a job's image, and remembers the last one that may come again."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

from imaging.picture import Picture
from imaging.raster import Raster, once
from imaging.reading import read
from pipeline.inputs import InputFile
from pipeline.kinds import Options
from pipeline.result import Frame

# Of a larger scene, only the draft is remembered.
MOST_REMEMBERED_PIXELS = 50_000_000
MOST_DRAFT_PIXELS = 8_000_000

Merged = tuple[Picture, list[Frame]]


class Decoder:
    def __init__(self) -> None:
        self._remembered: dict[Hashable, Picture] = {}
        self._merges: dict[Hashable, Merged] = {}

    def __call__(
        self, file: InputFile, options: Options, max_pixels: int, enough: int | None
    ) -> Picture:
        key = (file.identity, enough, *options.decoding.items())
        if picture := self._remembered.get(key):
            return picture
        if file.identity:
            self._forget()
        decode = partial(read, file.data, max_pixels=max_pixels, enough=enough, **options.decoding)
        picture = decode()
        small = math.prod(picture.light.size) <= MOST_REMEMBERED_PIXELS
        if enough and picture.hdr and (draft := _draft(picture.light, enough)):
            whole = picture.light
            picture = replace(picture, light=Raster.deferred(whole.size, lambda: whole, draft))
            if file.identity and not small and picture.alpha is None:
                light = Raster.deferred(whole.size, once(lambda: decode().light), draft)
                self._remembered[key] = replace(picture, light=light, stored=None)
        if file.identity and small:
            self._remembered[key] = picture
        return picture

    def merged(
        self, files: Sequence[InputFile], options: Options, merge: Callable[[], Merged]
    ) -> Merged:
        identities = tuple(file.identity for file in files)
        if not all(identities):
            return merge()
        key = (identities, options.reference, *options.decoding.items())
        if not (merged := self._merges.get(key)):
            self._forget()
            merged = merge()
            if math.prod(merged[0].light.size) <= MOST_REMEMBERED_PIXELS:
                self._merges[key] = merged
        return merged

    def _forget(self) -> None:
        self._remembered.clear()
        self._merges.clear()


def _draft(light: Raster, side: int) -> Raster | None:
    """The model's copy and the result's then take one pass over the pixels between them."""
    small = light.fitted(side)
    if small is light or small.width * small.height > MOST_DRAFT_PIXELS:
        return None
    return small.held()
