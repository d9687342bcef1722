"""Tile values drawn over their image, on a colour scale that needs no colour vision."""

import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from bench.stats.arrays import Flags, Floats, Integers

LONGEST_SIDE, CLASS_SIDE = 1024, 640
CAPTION_HEIGHT, LEGEND_WIDTH, GAP = 24, 110, 8
# Tiles at least this wide are framed and numbered.
LARGE_TILE = 48
OPACITY = 170  # of 255
# In a large bag, a few extreme tiles would leave all the others one colour.
LARGE_BAG, PERCENTILES = 200, (1, 99)
_FONT: dict[str, Any] = {"fill": "black", "font_size": 14}


class Ground(NamedTuple):
    """A picture, and where the tiles lie in its own pixels."""

    image: Image.Image
    corners: Floats | Integers
    side: float

    def within(self, longest: int) -> "Ground":
        image = self.image.copy()
        image.thumbnail((longest, longest))
        scale = image.width / self.image.width
        return Ground(image, self.corners * scale, self.side * scale)


class _Scale(NamedTuple):
    low: float
    high: float
    clipped: bool

    @classmethod
    def of(cls, values: Floats) -> "_Scale":
        low, high = np.percentile(values, PERCENTILES)
        if values.shape[-1] >= LARGE_BAG and low < high:
            return cls(low, high, True)
        return cls(values.min(), values.max(), False)

    def colours(self, values: Floats) -> Integers:
        from matplotlib import colormaps

        span = self.high - self.low
        shares = (values - self.low) / span if span else np.full(len(values), 0.5)
        return colormaps["viridis"](shares.clip(0, 1), bytes=True)[:, :3]


def draw_map(
    ground: Ground, values: Floats, captions: tuple[str, str], mask: Flags | None = None
) -> Image.Image:
    """The tissue beside its map. `mask`, of the ground's size, is outlined on both."""
    ground, scale = ground.within(LONGEST_SIDE), _Scale.of(values)
    pictures, (width, height) = [ground.image, _tinted(ground, values, scale)], ground.image.size
    if mask is not None:
        inside = (
            Image.fromarray(mask).convert("L").resize((width, height), Image.Resampling.NEAREST)
        )
        edge = np.asarray(inside.filter(ImageFilter.MaxFilter(3))) > np.asarray(inside)
        for picture in pictures:
            picture.paste("black", mask=Image.fromarray(edge))
    return _sheet(list(zip(pictures, captions, strict=True)), 1 if width > 2 * height else 2, scale)


def draw_class_maps(ground: Ground, values: Floats, captions: list[str]) -> Image.Image:
    """`values` is `[classes, tiles]`. One scale serves all, so that panels can be compared."""
    ground, scale = ground.within(CLASS_SIDE), _Scale.of(values)
    pictures = (_tinted(ground, each, scale) for each in values)
    columns = len(values) if len(values) <= 3 else math.ceil(math.sqrt(len(values)))
    return _sheet(list(zip(pictures, captions, strict=True)), columns, scale)


def _tinted(ground: Ground, values: Floats, scale: _Scale) -> Image.Image:
    """The highest tile is drawn last, and framed."""
    large = ground.side >= LARGE_TILE
    starts, ends = np.rint(ground.corners), np.rint(ground.corners + ground.side) - 1
    boxes = np.hstack([starts, np.maximum(starts, ends)]).tolist()
    order, colours = np.argsort(values, kind="stable"), scale.colours(values).tolist()
    layer = Image.new("RGBA", ground.image.size)
    pen = ImageDraw.Draw(layer)
    for at in order:
        pen.rectangle(boxes[at], (*colours[at], OPACITY), "black" if large else None)
    # Over pink or brown, the colours would not be those of the legend.
    picture = ground.image.convert("L").convert("RGB")
    picture.paste(layer, mask=layer)
    pen = ImageDraw.Draw(picture)
    for at in order if large else ():
        place = boxes[at][0] + 5, boxes[at][1] + 4
        pen.text(place, f"{values[at]:.3g}", stroke_width=2, stroke_fill="white", **_FONT)
    margin = np.array([-1, -1, 1, 1]) * (0 if large else 2)
    pen.rectangle((boxes[values.argmax()] + margin).tolist(), None, "black", 3 if large else 2)
    return picture


def _sheet(panels: list[tuple[Image.Image, str]], columns: int, scale: _Scale) -> Image.Image:
    width = max(max(picture.width, 7 * len(caption)) for picture, caption in panels) + GAP
    height = max(panels[0][0].height, 4 * CAPTION_HEIGHT) + CAPTION_HEIGHT
    size = columns * width + LEGEND_WIDTH, math.ceil(len(panels) / columns) * height
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    for at, (picture, caption) in enumerate(panels):
        left, top = at % columns * width, at // columns * height
        sheet.paste(picture, (left, top))
        pen.text((left + 5, top + picture.height + 4), caption, **_FONT)
    sheet.paste(_legend(scale, min(height - CAPTION_HEIGHT, 300)), (columns * width, 0))
    return sheet


def _legend(scale: _Scale, height: int) -> Image.Image:
    legend = Image.new("RGB", (LEGEND_WIDTH, height), "white")
    bar = scale.colours(np.linspace(scale.high, scale.low, height - 2 * GAP))
    legend.paste(Image.fromarray(np.repeat(bar[:, None], 16, 1)), (0, GAP))
    top, bottom = (">", "<") if scale.clipped else ("", "")
    labels = (
        f"{top}{scale.high:.3g}",
        f"{(scale.low + scale.high) / 2:.3g}",
        f"{bottom}{scale.low:.3g}",
    )
    for y, label in zip((GAP, height // 2, height - GAP), labels, strict=True):
        ImageDraw.Draw(legend).text((20, y), label, anchor="lm", **_FONT)
    return legend
