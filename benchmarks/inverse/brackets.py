"""Real cameras: the middle frame of each tripod bracket against the merge of all its frames."""

import csv

import imageio.v3 as iio
import numpy as np
import torch

from benchmarks.inverse.jobs import light, run
from benchmarks.tables import markdown
from evaluation.cameras import PLAIN, Shot, decoded
from evaluation.inverse_scores import score
from evaluation.reference import DATA
from models.colour import luminance
from pipeline.core import Pipeline
from pipeline.inputs import InputFile
from pipeline.kinds import InverseOptions
from training.photos import photo_paths


def table(pipeline: Pipeline) -> str:
    listed = (DATA / "brackets" / "scenes.tsv").read_text().splitlines()
    figures = {}
    for scene in csv.DictReader(listed, delimiter="\t"):
        if scene["kind"] != "tripod":
            continue
        frames = [path.read_bytes() for path in photo_paths(DATA / "brackets" / scene["scene"])]
        frames.sort(key=lambda data: iio.imread(data).mean())
        middle = len(frames) // 2
        options = InverseOptions(format="tiff", reference=middle + 1)
        merge = light(pipeline.run([InputFile(x) for x in frames], options))
        codes = iio.imread(frames[middle], rotate=True)
        plain = torch.from_numpy(decoded(codes))
        mid_tones = torch.from_numpy((codes.max(2) >= 40) & (codes.max(2) <= 215))
        merge *= (luminance(plain) / luminance(merge))[mid_tones].median()
        shot = Shot(codes, merge.numpy(), PLAIN)
        figures[scene["scene"]] = [*score(light(run(pipeline, codes)), shot), *score(plain, shot)]
    figures["mean"] = np.mean(list(figures.values()), 0).tolist()
    header = ["Bracket", "PU21-PSNR", "Clipped error", "Plain PU21-PSNR", "Plain clipped error"]
    return markdown(header, [[name, *(f"{x:.2f}" for x in row)] for name, row in figures.items()])
