"""From a bracket's files to one picture of the scene's light."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from io import BytesIO

import cv2
import numpy as np

from imaging import transfer
from imaging.colour import BT709, Space, brightest_channel, luminance
from imaging.errors import ImageError
from imaging.picture import Picture
from imaging.raster import Raster, Samples, thread_count
from imaging.reading import probe, read
from imaging.samples import raster_of, to_half
from imaging.stored import HALF_MAX
from models.bracket.lineup import line_up
from models.bracket.merge import TILE, Merge
from models.bracket.response import plain_stops
from models.bracket.shots import Shot
from pipeline.admission import frame_name, naming
from pipeline.bracket_exif import stated_exposures
from pipeline.kinds import Options
from pipeline.result import Frame
from pipeline.stages import DECODED
from pipeline.strips import tensor
from pipeline.work import Work

_FRAMES_PER_DECODER = 4
_NEARLY_CLIPPED = 243


def merged(work: Work, options: Options) -> tuple[Picture, list[Frame]]:
    files = work.files()
    names = [frame_name(file.filename, index) for index, file in enumerate(files)]

    def decoded(index: int) -> Picture:
        with naming(names[index]):
            data = files[index].data
            return read(data, max_pixels=work.max_pixels, as_frame=True, **options.decoding)

    # Decoders but JPEG's take several times a frame's own memory for a moment.
    lean = all(probe(BytesIO(file.data)).format == "jpeg" for file in files)
    decoders = min(thread_count(), len(files) if lean else 1 + len(files) // _FRAMES_PER_DECODER)
    with work.stages.stage("frames", DECODED / 2), ThreadPoolExecutor(decoders) as pool:
        pictures = list(pool.map(decoded, range(len(files))))
    raw = [picture.hdr for picture in pictures]
    if any(raw) and not all(raw):
        raise ImageError(
            f"{names[raw.index(False)]}: It is a finished photo, and {names[raw.index(True)]} "
            "is raw. A bracket's frames are all raw, or none is."
        )

    with work.stages.stage("merge", DECODED), ThreadPoolExecutor(thread_count()) as pool:
        shots, to_bt709 = _shots(pictures)
        lineup = line_up(shots, options.reference and options.reference - 1, pool.map)
        if lineup.strangers:
            other = next(
                x for x in (lineup.reference, *lineup.left_out) if x not in lineup.strangers
            )
            raise ImageError(
                f"{names[lineup.strangers[0]]}: It shows another scene than {names[other]}. "
                "A bracket's frames have one view."
            )
        used = list(lineup.places)
        merge = Merge(
            [shots[index] for index in used],
            list(lineup.places.values()),
            used.index(lineup.reference),
            linear=all(raw),
            guess=partial(_clipped_light, work) if work.inverse else None,
            each=pool.map,
        )
        light = _held(merge, to_bt709)

    frames = []
    for index, name in enumerate(names):
        frame = Frame(name=name, stops=None, shift=None, reference=index == lineup.reference)
        frame.left_out = lineup.left_out.get(index)
        if index in used:
            frame.stops = round(merge.stops[used.index(index)], 2) + 0.0
            frame.shift = [round(x, 2) + 0.0 for x in merge.shift(used.index(index))]
        frames.append(frame)
    view = pictures[lineup.reference]
    return replace(
        view, light=light, base=None, scene_referred=True, jpeg=None, stored=None
    ), frames


def _shots(pictures: Sequence[Picture]) -> tuple[list[Shot], Samples]:
    """The frames, and the matrix from the primaries that they share to BT.709."""
    stored = [picture.stored for picture in pictures]
    first = stored[0]
    if first and all(
        x and np.allclose(x.space.to_bt709, first.space.to_bt709, atol=2e-3) for x in stored
    ):
        coded = [(_three_channels(x.samples), x.table[:, 1]) for x in stored if x]
        to_bt709 = first.space.to_bt709
    else:
        table = np.linspace(0, 1, 2**16, dtype=np.float32) ** 2
        coded = [(_root_coded(x.base or x.light), table) for x in pictures]
        to_bt709 = BT709.to_bt709()
    stated = stated_exposures([picture.metadata for picture in pictures])
    return [
        Shot.of(codes, 255 * transfer.srgb_encode(table.astype(float)), exposure)
        for (codes, table), exposure in zip(coded, stated, strict=True)
    ], to_bt709


def _three_channels(samples: Samples) -> Samples:
    if samples.shape[2] < 3:
        return cv2.merge([np.ascontiguousarray(samples[..., 0])] * 3)
    return np.ascontiguousarray(samples[..., :3])


def _root_coded(light: Raster) -> Samples:
    codes = np.empty((light.height, light.width, 3), np.uint16)
    return light.collect(lambda x, _: (np.sqrt(x.clip(0, 1)) * 65535 + 0.5).astype("u2"), codes)


def _held(merge: Merge, to_bt709: Samples) -> Raster:
    """The merge computed once, as half floats. The frames can then go."""
    scale = 2.0 ** max(0, math.ceil(math.log2(4 * merge.peak / HALF_MAX)))
    light = Raster(*merge.size, merge.rows)
    light.strip_height = TILE[1]
    if scale > 1:
        light = light.mapped(lambda strip, _: strip / np.float32(scale))
    halves = np.empty((light.height, light.width, 3), np.float16)
    light.collect(lambda strip, _: to_half(strip), halves)
    return raster_of(halves, Space((transfer.linear,), to_bt709 * scale))


def _clipped_light(work: Work, levels: Samples) -> Samples:
    """How many times brighter than its clipped pixels the inverse model thinks that a photo was."""
    assert work.inverse
    photo = Raster.of(np.exp2(plain_stops(levels.clip(0, 255))))
    picked = photo.sampled(*work.inverse.working_size(*photo.size))
    gains = work.inverse(tensor(picked.array(), work.device)).gains
    light = gains.render(photo.size)(tensor(photo.array(), work.device), slice(0, photo.height))
    gain = luminance(light.cpu().numpy()) / luminance(photo.array())
    # The model also undoes the camera's curve, which the merge has measured.
    top = brightest_channel(levels)
    sound = top <= _NEARLY_CLIPPED
    if not sound.any():
        return np.ones(gain.shape, np.float32)
    lightest = sound & (top >= top[sound].max() - 8)
    return np.asarray((gain / np.median(gain[lightest])).clip(1))
