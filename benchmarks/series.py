"""How steady a pan and a fade are with --sequence, and how alike declared colour makes a scene."""

import argparse
import io
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from typing import get_args

import imageio.v3 as iio
import numpy as np
import tifffile

from benchmarks.tables import markdown
from cli.main import main as dodgeburn
from evaluation.reference import DATA
from imaging import colour, transfer
from imaging.declared import InputPrimaries
from imaging.raster import Floats, Samples
from imaging.reading import read
from pipeline.core import Pipeline
from pipeline.kinds import TonemapOptions

FRAMES = 24
FADE_STOPS = 8


def untagged(samples: Samples) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(file, samples, photometric="rgb")
    return file.getvalue()


def lumas(frames: Sequence[Floats], *flags: str) -> list[Samples]:
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        for number, frame in enumerate(frames):
            Path(folder, f"{number}.tif").write_bytes(untagged(frame))
        words = ["tonemap", folder, "-o", f"{folder}/out", "--format", "png", *flags]
        dodgeburn(words, standalone_mode=False)
        return [iio.imread(f"{folder}/out/{n}.png") @ colour.LUMINANCE for n in range(len(frames))]


def pan(scene: Floats, *flags: str) -> float:
    """The worst pair of neighbouring frames, in levels where they overlap."""
    width = scene.shape[1] // 2
    lefts = np.linspace(0, width, FRAMES).round().astype(int)
    shown = lumas([scene[:, left : left + width] for left in lefts], *flags)
    pairs = zip(pairwise(shown), np.diff(lefts), strict=True)
    return max(float(np.abs(a[:, step:] - b[:, :-step]).mean()) for (a, b), step in pairs)


def fade(scene: Floats, *flags: str) -> list[float]:
    dimming = np.exp2(np.linspace(0, -FADE_STOPS, FRAMES, dtype=np.float32))
    first, *_, last = lumas([scene[::2, ::2] * share for share in dimming], *flags)
    return [float(first.mean()), float(last.mean())]


def declared(pipeline: Pipeline, scene: Floats) -> Iterator[float]:
    """Levels from the scene's own picture, for each of the primaries and then each transfer."""

    def shown(samples: Samples, **declaration: str) -> Samples:
        options = TonemapOptions.model_validate({"format": "png", **declaration})
        return read(pipeline.run(untagged(samples), options).data).light.array()

    def apart(*pictures: Samples) -> float:
        first, second = (255 * transfer.srgb_encode(x) for x in pictures)
        return float(np.abs(first - second).mean())

    plain = shown(scene)
    for name in get_args(InputPrimaries):
        stored = colour.convert(scene, colour.NAMED[name].from_bt709())
        yield apart(plain, shown(stored, input_primaries=name))
    # Integer codes end at a peak, so each is compared with the light that it holds.
    for name, encode, peak in (
        ("pq", transfer.pq_encode, transfer.PQ_PEAK_NITS / transfer.WHITE_NITS),
        ("hlg", _hlg_codes, 0.5 * transfer.HLG_PEAK_NITS / transfer.WHITE_NITS),
    ):
        held = scene.clip(0, peak)
        codes = (65535 * encode(held.astype(np.float64))).round().astype(np.uint16)
        yield apart(shown(held), shown(codes, input_primaries="bt709", input_transfer=name))


def _hlg_codes(light: Samples) -> Samples:
    shown = light * (transfer.WHITE_NITS / transfer.HLG_PEAK_NITS)
    luminance = np.maximum(shown @ colour.LUMINANCE, 1e-12)[..., None]
    codes = np.linspace(0, 1, 65536)
    scene = shown * luminance ** (1 / transfer.HLG_GAMMA - 1)
    return np.asarray(np.interp(scene, transfer.hlg_decode(codes), codes))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.series", description=__doc__)
    parser.add_argument("--scenes", type=Path, default=DATA / "hdr-scenes", help="EXR files")
    paths = sorted(parser.parse_args().scenes.glob("*.exr"))
    scenes = [read(path.read_bytes()).light.array() for path in paths]

    rows = []
    for name, flags in (("Each frame alone", ()), ("`--sequence`", ("--sequence",))):
        means = np.mean([[pan(x, *flags), *fade(x, *flags)] for x in scenes], 0)
        rows.append([name, *(f"{mean:.1f}" for mean in means)])
    print(
        markdown(["", "Pan, worst pair", "Fade, first luma", "Fade, last luma"], rows), end="\n\n"
    )
    pipeline = Pipeline.load()
    apart = np.array([list(declared(pipeline, scene)) for scene in scenes])
    rows = [
        [name, *(f"{x:.2f}" for x in row)]
        for name, row in (("Mean", apart.mean(0)), ("Worst scene", apart.max(0)))
    ]
    print(markdown(["Levels apart", *get_args(InputPrimaries), "pq", "hlg"], rows))


if __name__ == "__main__":
    main()
