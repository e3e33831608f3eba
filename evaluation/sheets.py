"""Contact sheets: rows of captioned pictures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageOps

GAP = 4
CAPTION_HEIGHT = 18


def contact_sheet(
    rows: Sequence[Sequence[tuple[str, ArrayLike]]], cell: tuple[int, int] = (320, 220)
) -> Image.Image:
    """Pictures are (h, w) or (h, w, 3), in display code values: 8 bits, or floats of 0 to 1."""
    across, down = cell[0] + GAP, cell[1] + CAPTION_HEIGHT + GAP
    sheet = Image.new(
        "RGB", (across * max(map(len, rows)) + GAP, down * len(rows) + GAP), "#202020"
    )
    draw = ImageDraw.Draw(sheet)
    for row, pictures in enumerate(rows):
        for column, (caption, picture) in enumerate(pictures):
            left, top = GAP + column * across, GAP + row * down
            draw.text((left, top + 1), caption, fill="white", font_size=13)
            sheet.paste(ImageOps.contain(_image(picture), cell), (left, top + CAPTION_HEIGHT))
    return sheet


def _image(picture: ArrayLike) -> Image.Image:
    codes = np.asarray(picture)
    if codes.dtype != np.uint8:
        codes = (codes.clip(0, 1) * 255).round().astype(np.uint8)
    return Image.fromarray(codes)
