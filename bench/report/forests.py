"""Estimates with their intervals, one to a line: the board, sites, perturbations and sweeps."""

from typing import Any, Literal, NamedTuple

from bench.board.notes import weighing
from bench.board.schema import Rows
from bench.report.axes import Scale
from bench.report.cells import interval, level_of, show
from bench.report.drawing import (
    BLUE,
    GREY,
    INK,
    LINE_HEIGHT,
    NARROW,
    RULE,
    VERMILION,
    WHITE,
    WIDE,
    Dot,
    Drawing,
    Line,
    text_width,
    wrapped,
)
from bench.report.layouts import marks
from bench.report.prose import metric_name, sentence_case
from bench.stats.catalogue import METRICS

Marker = Literal["diamond", "filled", "hollow"]


class Estimate(NamedTuple):
    name: str
    value: float | None
    low: float | None
    high: float | None
    marker: Marker = "filled"
    aside: str = ""


def marker_of(row: dict[str, Any]) -> Marker:
    if row["kind"] == "procedure":
        return "diamond"
    return "filled" if row["tied_with_best"] else "hollow"


def axis_label(metric: str, facts: dict[str, Any]) -> str:
    better = "lower" if METRICS[metric].lower_is_better else "higher"
    name = sentence_case(metric_name(metric))
    return f"{name} ({better} is better), with its {level_of(facts)} interval"


def board_forest(rows: Rows, metric: str, weight: str, facts: dict[str, Any]) -> Drawing:
    groups: dict[str, list[Estimate]] = {}
    for row in rows:
        aside = show(row["value"]) or "undefined"
        aside += f" ({interval(row)})" * (row["low"] is not None)
        name = row["name"] + " *" * bool(marks(row))
        own = Estimate(name, row["value"], row["low"], row["high"], marker_of(row), aside)
        groups.setdefault(f"{row['kind']}s".upper(), []).append(own)
    label = axis_label(metric, facts) + weighing(weight)
    drawing = forest(groups, label, WIDE)
    drawing.paragraph(
        "Diamond: a procedure. Filled circle: not shown to be worse than the best candidate."
        + " * Has a flag." * any(map(marks, rows)),
        "middle",
    )
    return drawing


def forest(
    groups: dict[str, list[Estimate]], label: str, width: float = NARROW, zero: bool = False
) -> Drawing:
    """A group whose name is empty has no heading."""
    everyone = [each for group in groups.values() for each in group]
    room = 0.36 * width
    left = 16 + max(text_width(line) for each in everyone for line in wrapped(each.name, room))
    right = width - 20 - max(text_width(each.aside) for each in everyone)
    ends = [end for each in everyone for end in (each.value, each.low, each.high)]
    scale = Scale.around(ends + [0] * zero, most=4 if width == NARROW else 6)
    drawing = Drawing(label, width, 4)

    def place(value: float) -> float:
        return left + scale.share(value) * (right - left)

    for heading, group in groups.items():
        if heading:
            drawing.height += 4
            drawing.paragraph(heading)
        names = [wrapped(each.name, room) for each in group]
        heights = [5 + LINE_HEIGHT * len(lines) for lines in names]
        top, bottom = drawing.height, drawing.height + sum(heights)
        for tick in scale.ticks:
            colour = GREY if zero and tick == 0 else RULE
            drawing.marks.append(Line([(place(tick), top), (place(tick), bottom)], colour))
        for each, lines, height in zip(group, names, heights, strict=True):
            y, drawing.height = drawing.height + height / 2, drawing.height + height
            colour = VERMILION if each.marker == "diamond" else BLUE
            drawing.lines((4, y), lines)
            drawing.lines((width - 4, y), [each.aside] * bool(each.aside), "end")
            if each.low is not None and each.high is not None:
                span = [(place(each.low), y), (place(each.high), y)]
                drawing.marks.append(Line(span, colour, 1.6))
            if each.value is not None and each.marker == "diamond":
                drawing.diamond((place(each.value), y), 5.5, colour)
            elif each.value is not None:
                fill = colour if each.marker == "filled" else WHITE
                drawing.marks.append(Dot((place(each.value), y), 3.2, fill, colour))
    for tick, (_, text) in zip(scale.ticks, scale.labelled(), strict=True):
        drawing.lines((place(tick), drawing.height + 11), [text], "middle", GREY)
    drawing.height += 20
    drawing.paragraph(label, "middle", INK)
    return drawing
