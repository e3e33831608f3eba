"""Shrink the training data to about 50 MB, for a machine with a GPU and no network.

With DODGEBURN_SHARED set to the new folder, the inverse model's reader and stack and the tone
mapper's diffusion train from it. The lift and the finisher take minutes on any CPU.
"""

import argparse
from pathlib import Path

import numpy as np
import OpenEXR
from PIL import Image
from safetensors.torch import save_file
from tqdm import tqdm

from evaluation.panoramas import load_panoramas
from evaluation.reference import DATA
from training.inverse.critics import BACKBONE, LAYERS
from training.photos import load_photo, photo_paths
from training.pretrained import download, packed
from training.tonemap.examples import SHORT_SIDE

# The panoramas then change by about 0.015 stops.
EXR = {"compression": OpenEXR.DWAB_COMPRESSION, "dwaCompressionLevel": 150.0}
PHOTO_QUALITY = 55


def pack(source: Path, target: Path) -> None:
    def placed(path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    for panorama in tqdm(load_panoramas(source / "hdr-panoramas", held_out=False), "panoramas"):
        file = OpenEXR.File(dict(EXR), {"RGB": panorama.light.clip(0, 65504).astype(np.float16)})
        file.write(str(placed(target / "hdr-panoramas" / f"{panorama.name}.exr")))
    for folder in ("ldr-photos", "finished-photos"):
        for path in tqdm(photo_paths(source / folder), folder):
            photo = Image.fromarray(load_photo(path, SHORT_SIDE).permute(1, 2, 0).numpy())
            photo.save(placed(target / folder / f"{path.stem}.avif"), quality=PHOTO_QUALITY)
    layers = {name: x for name, x in download(BACKBONE).items() if name.startswith(LAYERS)}
    save_file(layers, placed(packed(BACKBONE, target)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m training.pack", description=__doc__)
    parser.add_argument("folder", type=Path)
    pack(DATA, parser.parse_args().folder / DATA.name)
