"""Other ways to merge a bracket, from JPEG files that come darkest first."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from imaging.raster import Floats, Samples
from imaging.reading import read

# From the files and their exposures in stops to linear light.
Method = Callable[[Sequence[bytes], Sequence[float]], Floats]
Align = Callable[[list[Samples]], list[Samples]]


def decoded(files: Sequence[bytes]) -> list[Samples]:
    return [np.asarray(cv2.imdecode(np.frombuffer(x, "u1"), cv2.IMREAD_COLOR_RGB)) for x in files]


def by_thresholds(frames: list[Samples]) -> list[Samples]:
    """Ward's median threshold bitmaps."""
    cv2.createAlignMTB(cut=False).process(frames, frames)
    return frames


def by_correlation(frames: list[Samples]) -> list[Samples]:
    """A homography by ECC between neighbouring exposures, from coarse to fine."""
    greys = [cv2.equalizeHist(cv2.cvtColor(x, cv2.COLOR_RGB2GRAY)) for x in frames]
    middle, aligned = len(frames) // 2, list(frames)
    places = {middle: np.eye(3)}
    for index in [*range(middle)[::-1], *range(middle + 1, len(frames))]:
        inner = index + (1 if index < middle else -1)
        step: Samples = np.eye(3, dtype=np.float32)
        for scale in (1 / 8, 1 / 4, 1 / 2):
            pair = [
                cv2.resize(greys[x], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                for x in (inner, index)
            ]
            with suppress(cv2.error):  # it did not converge
                step = cv2.findTransformECC(
                    pair[0], pair[1], step, cv2.MOTION_HOMOGRAPHY, (3, 20, 1e-5)
                )[1]
            step = step * np.array([[1, 1, 2], [1, 1, 2], [0.5, 0.5, 1]], np.float32)
        places[index] = step @ places[inner]
        flags, size = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, greys[0].shape[::-1]
        aligned[index] = cv2.warpPerspective(
            frames[index], places[index], size, None, flags, cv2.BORDER_REPLICATE
        )
    return aligned


def debevec(align: Align, files: Sequence[bytes], stops: Sequence[float]) -> Floats:
    frames, times = align(decoded(files)), np.exp2(np.array(stops, np.float32))
    response = cv2.createCalibrateDebevec().process(frames, times)
    return np.asarray(cv2.createMergeDebevec().process(frames, times, response), np.float32)


def opencv_picture(files: Sequence[bytes], stops: Sequence[float]) -> bytes:
    """The whole way to a finished JPEG, as OpenCV's tutorial goes."""
    shown = cv2.createTonemapDrago(2.2).process(debevec(by_thresholds, files, stops))
    return cv2.imencode(".jpg", cv2.convertScaleAbs(shown, alpha=255))[1].tobytes()


def enfused(files: Sequence[bytes], _: Sequence[float] = ()) -> Floats:
    """A finished picture, not the scene's light. It is aligned on the middle frame."""
    with tempfile.TemporaryDirectory() as folder:
        names = [f"{index}.jpg" for index in range(len(files))]
        for name, data in zip(names, files, strict=True):
            Path(folder, name).write_bytes(data)
        names.insert(0, names.pop(len(names) // 2))
        run = partial(subprocess.run, cwd=folder, capture_output=True, check=True)
        run(["align_image_stack", "--use-given-order", "--align-to-first", "-a", "on", *names])
        run(["enfuse", "-o", "fused.tif", *sorted(Path(folder).glob("on*.tif"))])
        return read(Path(folder, "fused.tif").read_bytes()).light.array()


ENFUSE = "align_image_stack, enfuse"


def installed_peers() -> dict[str, Method]:
    peers: dict[str, Method] = {
        "Middle frame alone, as sRGB": lambda files, _: read(files[len(files) // 2]).light.array(),
        "OpenCV Debevec, not aligned": partial(debevec, list),
        "OpenCV Debevec, MTB": partial(debevec, by_thresholds),
        "OpenCV Debevec, ECC": partial(debevec, by_correlation),
    }
    if shutil.which("align_image_stack") and shutil.which("enfuse"):
        peers[ENFUSE] = enfused
    return peers
