"""Scales, and the frame of a figure with two axes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from bench.report.drawing import (
    COLOURS,
    DASHES,
    GREY,
    INK,
    LINE_HEIGHT,
    NARROW,
    RULE,
    Drawing,
    Line,
    Point,
    Text,
    text_width,
    wrapped,
)
from bench.stats.arrays import Floats


class Scale(NamedTuple):
    ticks: list[float]

    @classmethod
    def around(cls, values: Iterable[float | None], most: int = 5, whole: bool = False) -> "Scale":
        known = [value for value in values if value is not None and np.isfinite(value)] or [0, 1]
        low, high = min(known), max(known)
        if high - low < 1e-3:  # a perfect score has no spread, and nothing lies beyond it
            margin = 1 if whole else 0.01
            low, high = (low, high + margin) if low < margin else (low - margin, high)
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole)
        return cls([round(float(tick), 10) + 0.0 for tick in locator.tick_values(low, high)])

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])

    def labelled(self) -> list[tuple[float, str]]:
        """Each tick's share of the axis, and its label."""
        digits = next(n for n in range(11) if all(round(t, n) == t for t in self.ticks))
        return [(self.share(tick), f"{tick:.{digits}f}") for tick in self.ticks]


UNIT = Scale([0, 0.2, 0.4, 0.6, 0.8, 1])


class Axes:
    def __init__(
        self, description: str, labels: tuple[str, str], x: Scale = UNIT, y: Scale = UNIT
    ) -> None:
        self._x, self._y, self._series = x, y, 0
        left = self._left = 26 + max(text_width(label) for _, label in y.labelled())
        self._side = side = NARROW - left - 16
        self._bottom = bottom = 8 + side
        self._legend_end = float(NARROW)
        drawing = self.drawing = Drawing(description, NARROW, bottom + 40)
        for share, label in x.labelled():
            at = left + share * side
            drawing.marks.append(Line([(at, 8), (at, bottom)], RULE))
            drawing.lines((at, bottom + 11), [label], "middle", GREY)
        for share, label in y.labelled():
            at = bottom - share * side
            drawing.marks.append(Line([(left, at), (left + side, at)], RULE))
            drawing.lines((left - 6, at), [label], "end", GREY)
        drawing.lines((left + side / 2, bottom + 27), [labels[0]], "middle")
        drawing.marks.append(Text((12, 8 + side / 2), labels[1], "middle", INK, upright=True))

    def place(self, x: float, y: float) -> Point:
        across, up = self._x.share(x) * self._side, self._y.share(y) * self._side
        return self._left + across, self._bottom - up

    def diagonal(self) -> None:
        self.drawing.marks.append(Line([self.place(0, 0), self.place(1, 1)], GREY, 0.6))

    def series(self, name: str, x: Floats, y: Floats) -> str:
        """Draws a line, adds it to the legend, and gives its colour."""
        colour, dash = COLOURS[self._series % len(COLOURS)], DASHES[self._series % len(DASHES)]
        self._series += 1
        finite = np.isfinite(y)
        x, y = x[finite], y[finite]
        bends = np.ones(len(y), bool)
        bends[1:-1] = (y[1:-1] != y[:-2]) | (y[1:-1] != y[2:])
        if points := list(map(self.place, x[bends].tolist(), y[bends].tolist())):
            self.drawing.marks.append(Line(points, colour, 1.8, dash))
        self._add_to_legend(name, colour, dash)
        return colour

    def _add_to_legend(self, name: str, colour: str, dash: tuple[float, ...]) -> None:
        drawing, lines = self.drawing, wrapped(name, NARROW - 46)
        width, height = 42 + max(map(text_width, lines)), len(lines) * LINE_HEIGHT + 3
        if len(lines) > 1 or self._legend_end + width > NARROW:
            self._legend_end, drawing.height = 4, drawing.height + height
        x, y = self._legend_end, drawing.height - height / 2
        drawing.marks.append(Line([(x, y), (x + 25, y)], colour, 1.8, dash))
        drawing.lines((x + 30, y), lines)
        self._legend_end = NARROW if len(lines) > 1 else x + width
