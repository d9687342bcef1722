"""The figures of one row, and a procedure's choices."""

import numpy as np
import polars as pl
from matplotlib.colors import to_hex, to_rgb

from bench.board.schema import Rows
from bench.report.axes import Axes, Scale
from bench.report.curves import GRID, reliability
from bench.report.drawing import (
    BLUE,
    GREY,
    INK,
    LINE_HEIGHT,
    NARROW,
    RULE,
    WHITE,
    Dot,
    Drawing,
    Text,
    text_width,
    wrapped,
)
from bench.spec.phrases import counted
from bench.stats.arrays import Floats

_DARKEST = np.array(to_rgb("#08457E"))


def confusion(cells: Rows, classes: list[str]) -> Drawing:
    counts = np.array([cell["count"] for cell in cells]).reshape(len(classes), -1)
    names = [wrapped(name, 106) for name in classes]
    longest, most_lines = max(text_width(n) for each in names for n in each), max(map(len, names))
    left, widest = 26 + longest, text_width(f"{counts.max():,}")
    side = max((NARROW - left - 4) / len(classes), widest + 8, most_lines * LINE_HEIGHT + 2)
    bottom, upright = 8 + side * len(classes), longest > side - 4
    below = 8 + (longest if upright else most_lines * LINE_HEIGHT)
    drawing = Drawing("Confusion matrix", left + side * len(classes) + 4, bottom + below + 22)
    for (row, column), count in np.ndenumerate(counts):
        share, x, y = count / max(1, counts[row].sum()), left + column * side, 8 + row * side
        drawing.box((x, y), (side, side), to_hex(tuple(1 - share * (1 - _DARKEST))), RULE)
        centre = x + side / 2, y + side / 2
        drawing.lines(centre, [f"{count:,}"], "middle", WHITE if share > 0.65 else INK)
    for at, lines in enumerate(names):
        middle = (at + 0.5) * side
        drawing.lines((left - 6, 8 + middle), lines, "end", GREY)
        if not upright:
            drawing.lines((left + middle, bottom + below / 2), lines, "middle", GREY)
            continue
        for number, line in enumerate(lines):
            x = left + middle + 4 + (number - (len(lines) - 1) / 2) * LINE_HEIGHT
            drawing.marks.append(Text((x, bottom + 6), line, "end", GREY, upright=True))
    drawing.lines((left + (bottom - 8) / 2, bottom + below + 10), ["Predicted"], "middle")
    drawing.marks.append(Text((12, 4 + bottom / 2), "Label", "middle", upright=True))
    return drawing


def roc(sensitivity: Floats, classes: list[str]) -> Drawing:
    axes = Axes("ROC curves", ("1 − specificity", "Sensitivity"))
    axes.diagonal()
    for name, own in zip(classes, sensitivity, strict=True):
        axes.series(name, np.append(0, GRID), np.append(0, own))
    return axes.drawing


def precision_recall(precision: Floats, classes: list[str]) -> Drawing:
    axes = Axes("Precision-recall curves", ("Recall", "Precision"))
    for name, own in zip(classes, precision, strict=True):
        axes.series(name, GRID, own)
    return axes.drawing


def reliability_diagram(predictions: pl.DataFrame) -> Drawing:
    axes = Axes("Reliability diagram", ("Probability of the likeliest class", "Share correct"))
    axes.diagonal()
    for name, column in (("raw", "probabilities"), ("calibrated", "calibrated")):
        bins = reliability(predictions, column)
        colour = axes.series(name, bins.confidence, bins.accuracy)
        for x, y, share in zip(*bins, strict=True):
            fill = colour if name == "raw" else WHITE
            axes.drawing.marks.append(Dot(axes.place(x, y), 1 + 6 * share**0.5, fill, colour))
    return axes.drawing


def learning(means: pl.DataFrame) -> Drawing:
    epochs = means["epoch"].to_numpy()
    losses = {
        "training loss": means["training_loss"].to_numpy(),
        "validation NLL": means["validation_nll"].to_numpy(),
    }
    scales = (
        Scale.around([0, epochs.max()], whole=True),
        Scale.around([0, *np.concatenate(list(losses.values()))]),
    )
    axes, step = Axes("Learning curves", ("Epoch", "Loss"), *scales), 1 + len(epochs) // len(GRID)
    for name, own in losses.items():
        known = np.isfinite(own)
        x, y = (each[known][::-step][::-1] for each in (epochs, own))
        colour = axes.series(name, x, y)
        if len(x):  # so that a single epoch shows
            axes.drawing.marks.append(Dot(axes.place(x[-1], y[-1]), 1.5, colour, colour))
    return axes.drawing


def choices(rows: Rows, folds: int, weighted: bool) -> Drawing:
    drawing = Drawing("How often each candidate was used", NARROW)
    for row in rows:
        drawing.paragraph(row["choice"], colour=INK)
        told = f"{row['folds']} of {counted(folds, 'fold')}"
        told = f"{row['share']:.0%}, in {told}" if weighted else told
        full, y = NARROW - 170, drawing.height
        drawing.box((4, y), (full, 9), RULE)
        drawing.box((4, y), (full * row["share"], 9), BLUE)
        drawing.lines((full + 12, y + 4.5), [told], colour=GREY)
        drawing.height += 16
    return drawing
