"""How far the gains of two views of a scene differ where they overlap, with and without a look."""

from collections import defaultdict

import numpy as np
import torch

from benchmarks.inverse.jobs import light, run
from benchmarks.tables import markdown
from evaluation.cameras import decoded
from evaluation.gain_maps import gain_between
from evaluation.inverse_scores import CAMERAS, shots
from pipeline.core import Pipeline

FORMATS = ("tiff", "png")


def table(pipeline: Pipeline, which: str) -> str:
    """The views are the left and right 70% of a photo, compared in its middle fifth."""
    apart = defaultdict(list)
    for _, _, (codes, _, _) in shots(which, {"contrasty": CAMERAS["contrasty"]}):
        tenth, look = codes.shape[1] // 10, run(pipeline, codes).look
        photo = torch.from_numpy(decoded(codes[:, 4 * tenth : 6 * tenth]))
        for format in FORMATS:
            for name, given in (("each view's own", None), ("the whole photo's", look)):
                left, right = (
                    light(run(pipeline, view, format=format, look=given))
                    for view in (codes[:, : 7 * tenth], codes[:, 3 * tenth :])
                )
                middles = left[:, 4 * tenth : 6 * tenth], right[:, tenth : 3 * tenth]
                gains = torch.stack([gain_between(photo, x) for x in middles])
                apart[format, name].append(float(gains.diff(dim=0).abs().mean()))
    rows = [[*key, f"{np.mean(x):.3f}", f"{max(x):.3f}"] for key, x in apart.items()]
    return markdown(["Format", "Look", "Mean, in stops", "Worst scene"], rows)
