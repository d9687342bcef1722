"""The four figures of an analysis of variance. Shape, never colour alone, carries meaning."""

import io
import textwrap
from pathlib import Path

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from bench.compute.files import write_bytes
from bench.compute.progress import printable
from bench.stats.anova.results import Analysis, Rows
from bench.stats.arrays import Floats

# From Okabe and Ito's palette for colour-blind readers.
BLUE, VERMILION, PALE, GREY = "#0072B2", "#D55E00", "#CFE6F5", "#555555"
WIDTH = 6.5
STYLE = {
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "svg.hashsalt": "foldwise",  # else ids are random
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E5E5E5",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
}


def draw_figures(
    analysis: Analysis, folder: Path, means: Rows | None = None, caption: str | None = None
) -> list[Path]:
    """Writes `means`, `boxes`, `residuals` and `qq` as PNG and SVG.

    `means` (rows of `factor`, `level`, `mean`, `low`, `high`) replaces the least-squares means,
    and `caption` says what they are. An analysis without outliers is drawn too, with its own means.
    """
    paths = _draw(analysis, folder, "", means, caption)
    if analysis.without_outliers:
        paths += _draw(analysis.without_outliers, folder, "-without-outliers", None, None)
    return paths


def _draw(
    analysis: Analysis, folder: Path, suffix: str, means: Rows | None, caption: str | None
) -> list[Path]:
    options = analysis.options
    if means is None:
        means = analysis.means
        caption = f"least-squares mean and {100 * options.level:g}% interval"
    label = f"{options.response}: {caption}" if caption else options.response
    with style.context(["default", STYLE]):
        figures = {
            "means": _means(means, label, options.lower_is_better),
            "boxes": _boxes(analysis),
            "residuals": _residuals(analysis),
            "qq": _quantiles(analysis),
        }
        for figure in figures.values() if suffix else ():
            figure.suptitle("Without outliers")
        return [p for name, each in figures.items() for p in _save(each, folder, name + suffix)]


def draw_means(means: Rows, label: str, lower_is_better: bool, folder: Path) -> None:
    """The one figure that needs no fitted model."""
    with style.context(["default", STYLE]):
        _save(_means(means, label, lower_is_better), folder, "means")


def _save(figure: Figure, folder: Path, name: str) -> list[Path]:
    for kind, metadata in METADATA.items():
        content = io.BytesIO()
        figure.savefig(content, format=kind, dpi=300, metadata=metadata)
        write_bytes(folder / f"{name}.{kind}", content.getvalue())
    return [folder / f"{name}.{kind}" for kind in METADATA]


def _means(means: Rows, label: str, lower_is_better: bool) -> Figure:
    by_factor: dict[str, Rows] = {}
    for row in means:
        by_factor.setdefault(row["factor"], []).append(row)
    levels = {name: [row["level"] for row in rows] for name, rows in by_factor.items()}
    figure, panels = _panels(levels, label)
    for axes, rows in zip(panels, by_factor.values(), strict=True):
        mean, low, high = (np.array([r[k] for r in rows], float) for k in ("mean", "low", "high"))
        places = np.arange(len(rows))
        best = mean == (np.fmin if lower_is_better else np.fmax).reduce(mean)
        axes.hlines(places, low, high, color=BLUE)
        axes.plot(mean[~best], places[~best], "o", color=BLUE, markersize=5)
        marks = axes.plot(mean[best], places[best], "D", color=VERMILION, markersize=6)
    word = "lowest" if lower_is_better else "highest"
    figure.legend(marks, [f"{word} mean of its factor"], loc="outside lower right")
    return figure


def _boxes(analysis: Analysis) -> Figure:
    levels = {factor.name: factor.levels for factor in analysis.factors}
    figure, panels = _panels(levels, f"{analysis.options.response}: all rows at each level")
    for axes, factor in zip(panels, analysis.factors, strict=True):
        places = range(len(factor.levels))
        axes.boxplot(
            [analysis.response[factor.codes == at] for at in places],
            positions=places,
            orientation="horizontal",
            widths=0.6,
            manage_ticks=False,
            patch_artist=True,
            boxprops={"facecolor": PALE, "edgecolor": BLUE},
            medianprops={"color": "black", "linewidth": 1.5},
            flierprops={"markersize": 3, "markeredgecolor": GREY},
        )
    return figure


def _residuals(analysis: Analysis) -> Figure:
    figure, axes = _scatter(analysis, analysis.fitted, f"fitted {analysis.options.modelled}")
    axes.axhline(0, color=GREY, linewidth=0.8)
    return figure


def _quantiles(analysis: Analysis) -> Figure:
    (expected, _), (slope, intercept, _) = stats.probplot(analysis.residuals)
    ranks = stats.rankdata(analysis.residuals, method="ordinal").astype(int) - 1
    figure, axes = _scatter(analysis, expected[ranks], "normal quantile")
    ends = expected[[0, -1]]
    axes.plot(ends, intercept + slope * ends, color=GREY, linewidth=0.8)
    return figure


def _panels(levels: dict[str, list[str]], label: str) -> tuple[Figure, list[Axes]]:
    """A panel for each factor, on one scale so that effects compare. Levels run downwards."""
    names = [[_wrapped(level, 32) for level in each] for each in levels.values()]
    heights = [0.1 + len(each) * (0.1 + 0.14 * _most_lines(each)) for each in names]
    figure = Figure(figsize=(WIDTH, 0.8 + sum(heights) + 0.3 * len(heights)))
    grid = figure.subplots(len(levels), sharex=True, squeeze=False, height_ratios=heights)
    panels = list(grid[:, 0])
    for axes, factor, each in zip(panels, levels, names, strict=True):
        axes.set_title(_wrapped(factor, 55))
        axes.set_yticks(range(len(each)), each)
        axes.set_ylim(len(each) - 0.4, -0.6)
        axes.grid(axis="x")
    panels[-1].set_xlabel(_wrapped(label, 70))
    return figure, panels


def _scatter(analysis: Analysis, x: Floats, label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, 4.2))
    axes, y = figure.subplots(), analysis.residuals
    flagged = np.isin(analysis.rows, [outlier["row"] for outlier in analysis.outliers])
    axes.plot(x[~flagged], y[~flagged], "o", color=BLUE, alpha=0.6, markersize=4, mew=0)
    if flagged.any():
        marks = axes.plot(x[flagged], y[flagged], "x", color=VERMILION, markersize=6, mew=1.5)
        figure.legend(marks, ["flagged as an outlier"], loc="outside lower right")
    axes.set_xlabel(_wrapped(label, 70))
    axes.set_ylabel(_wrapped(f"residual of {analysis.options.modelled}", 50))
    return figure, axes


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=4, placeholder="…")


def _most_lines(labels: list[str]) -> int:
    return max(label.count("\n") + 1 for label in labels)
