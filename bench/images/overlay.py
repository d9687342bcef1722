"""Tile values drawn over their field."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from bench.stats.arrays import Flags, Floats, Integers

LONGEST_SIDE = 1024
# Yellow and black stand out from blue and brown, also without colour vision.
HIGHLIGHT, OUTLINE = (255, 214, 0), (0, 0, 0)


def draw_tile_map(
    image: Image.Image, corners: Integers, size: int, values: Floats, mask: Flags, caption: str
) -> Image.Image:
    """Tints each tile by its value, frames the highest, and outlines `mask`."""
    picture = image.copy()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    scale = picture.width / image.width
    inside = Image.fromarray(mask).convert("L").resize(picture.size, Image.Resampling.NEAREST)
    edge = np.asarray(inside.filter(ImageFilter.MaxFilter(3))) > np.asarray(inside)
    picture.paste(OUTLINE, mask=Image.fromarray(edge))
    pen = ImageDraw.Draw(picture, "RGBA")
    for at in np.argsort(values, kind="stable"):
        left, top = (corners[at] * scale).tolist()
        share, highest = values[at] / max(values.max(), 1e-12), at == values.argmax()
        box = (left, top, left + size * scale, top + size * scale)
        pen.rectangle(box, (*HIGHLIGHT, int(100 * share)), (*OUTLINE, 160), 3 if highest else 1)
        label = f"{values[at]:.2f}"
        pen.text(
            (left + 5, top + 4), label, OUTLINE, stroke_width=2, stroke_fill="white", font_size=14
        )
    sheet = Image.new("RGB", (max(picture.width, 8 * len(caption)), picture.height + 24), "white")
    sheet.paste(picture)
    ImageDraw.Draw(sheet).text((5, picture.height + 4), caption, OUTLINE, font_size=14)
    return sheet
