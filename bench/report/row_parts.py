"""The section of one row: what `bench show` and `bench robustness` print, and its figures."""

from collections.abc import Iterator

from bench.board import notes
from bench.board.schema import WEIGHTS
from bench.report import figures, layouts
from bench.report.cells import level_of, show, with_intervals
from bench.report.content import Figure, Part, Subject, Table
from bench.report.curves import class_curves, learning_curves
from bench.report.forests import Estimate, axis_label, forest
from bench.report.prose import metric_name
from bench.report.public_board import PublicBoard


def row_part(board: PublicBoard, subject: Subject) -> Part:
    flags = [f"* {row['flag']}." for row in board.section(subject.name, "flags")]
    part = Part(subject.name, subject.folder, opening=flags)
    part.figures += _figures(board, subject)
    part.tables += _tables(board, subject)
    part.notes.append("Patients weigh alike only in tables that say so.")
    if board.facts["sites"]:
        part.notes += notes.about_sites(board.facts)
    if subject.learning is not None and subject.learning.is_empty():
        part.notes.append("Only the minibatch solver records learning curves.")
    if not subject.perturbations:
        part.notes.append("`bench robustness` adds the scores of perturbed images, for encoders.")
    return part


def _figures(board: PublicBoard, subject: Subject) -> Iterator[Figure]:
    facts, name, classes = board.facts, subject.name, board.facts["classes"]
    score = {row["metric"]: show(row["value"]) for row in board.section(name, "metrics")}
    sensitivity, precision = class_curves(subject.predictions)
    repeats, metric = facts["protocol"]["repeats"], facts["main_metric"]
    pooled = f", pooled over {repeats} repeats" * (repeats > 1)
    one_each = "Each class against the rest" + f", averaged over {repeats} repeats" * (repeats > 1)
    yield Figure(
        "confusion",
        "Confusion matrix",
        f"Counts of test predictions{pooled}. The shade is the share of the row.",
        figures.confusion(board.section(name, "confusion"), classes),
    )
    yield Figure(
        "roc",
        "ROC curves",
        f"{one_each}. Counting samples alike, the macro AUROC is {score['macro_auroc']}.",
        figures.roc(sensitivity, classes),
    )
    yield Figure(
        "precision-recall",
        "Precision-recall curves",
        f"{one_each}. Counting samples alike, the macro AUPRC is {score['macro_auprc']}.",
        figures.precision_recall(precision, classes),
    )
    yield Figure(
        "reliability",
        "Reliability diagram",
        f"Ten equal bins{pooled}; a larger dot holds more predictions. Counting samples alike, "
        f"ECE is {score['ece']} raw and {score['calibrated_ece']} calibrated.",
        figures.reliability_diagram(subject.predictions),
    )
    if subject.learning is not None and len(means := learning_curves(subject.learning)):
        caption = "Means over the inner fits of each chosen setting, until the first one stopped."
        yield Figure("learning", "Learning curves", caption, figures.learning(means))
    if sites := [row for row in board.section(name, "sites") if row["metric"] == metric]:
        scores = [Estimate(r["site"] or "(none)", r["value"], r["low"], r["high"]) for r in sites]
        caption = "Samples count alike, and each interval resamples its own site's patients."
        caption += " An empty line has no score." * any(row["value"] is None for row in sites)
        yield Figure("sites", "Sites", caption, forest({"": scores}, axis_label(metric, facts)))
    if changed := [row for row in subject.perturbations if row["perturbation"] != "none"]:
        changes = [
            Estimate(r["perturbation"], r["difference"], r["low"], r["high"]) for r in changed
        ]
        label = f"Change in {metric_name(metric)}, with its {level_of(facts)} interval"
        caption = "Perturbed images, scored by the fold models that never saw them."
        yield Figure("robustness", "Robustness", caption, forest({"": changes}, label, zero=True))


def _tables(board: PublicBoard, subject: Subject) -> Iterator[Table]:
    facts = board.facts
    for key, title in layouts.TITLES.items():
        rows = board.section(subject.name, key)
        if key in layouts.WEIGHTED:
            for weight in WEIGHTS:
                rows = board.section(subject.name, key, weight)
                told = title + notes.weighing(weight)
                yield Table(key, told, rows, layouts.laid_out(key, rows, facts), weight)
        elif key == "sites":
            for metric, shown in layouts.site_tables(rows, facts).items():
                own = [row for row in rows if row["metric"] == metric]
                yield Table(f"sites-{metric}", f"{title}: {metric}", own, shown)
        else:
            shown = layouts.main_spread(rows, facts) if key == "spread" else rows
            yield Table(key, title, rows, layouts.laid_out(key, shown, facts))
    for key, title, rows in (
        ("robustness", "Perturbations; the interval is of the difference", subject.perturbations),
        ("focus", "Focus pairs", subject.focus),
    ):
        if rows:
            yield Table(key, title, rows, with_intervals(rows, facts))
