"""Every metric of predictions made elsewhere, on resampled patients."""

import numpy as np

from bench.board.notes import FEW_PATIENTS
from bench.board.schema import Rows
from bench.board.subsets import FEWEST_FOR_AN_INTERVAL, why_undefined
from bench.cohort.prediction_table import PredictionTable
from bench.spec.params import Statistics
from bench.spec.phrases import counted
from bench.stats.arrays import Flags, Floats, Weights
from bench.stats.bootstrap import Estimate, draw_weights, estimate
from bench.stats.catalogue import metrics_for
from bench.stats.confusion import CONFUSION_METRICS, weighted_confusion
from bench.stats.scoring import Predictions, repeat_scores


def score_table(
    table: PredictionTable, classes: list[str], nominal: bool, statistics: Statistics, weight: str
) -> Rows:
    """Within each repeat, then averaged. Repeats share their replicates, but not their rows."""
    # A replicate must keep each class in each repeat.
    needed = table.repeats * len(classes) + table.labels
    weights = draw_weights(needed, table.patients, statistics.replicates, statistics.seed)
    repeats = [table.repeats == repeat for repeat in range(table.repeats.max() + 1)]
    scores = [_scores(table, rows, len(classes), weights, weight) for rows in repeats]
    present = [set(table.labels[rows].tolist()) for rows in repeats]

    def estimated(metric: str) -> Estimate:
        for labels in present:
            if reason := why_undefined(metric, labels, classes):
                return Estimate(
                    None, None, None, f"{'a repeat' if repeats[1:] else 'the table'} {reason}"
                )
        mean = np.mean([each[metric] for each in scores], axis=0)
        found = estimate(mean, statistics.level, "a class is absent")
        if found.value is not None and weights.shape[1] < FEWEST_FOR_AN_INTERVAL:
            return Estimate(found.value, None, None, "too few patients")
        return found

    metrics = [metric for metric in metrics_for(nominal) if metric in scores[0]]
    return [{"metric": metric, **estimated(metric)._asdict()} for metric in metrics]


def about_sampling(table: PredictionTable, statistics: Statistics) -> list[str]:
    patients, repeats = int(table.patients.max()) + 1, int(table.repeats.max()) + 1
    notes = [
        f"{counted(len(table.labels), 'row')}, {counted(patients, 'patient')}, "
        f"{counted(repeats, 'repeat')}. Intervals resample patients {statistics.replicates:,} "
        "times; they do not cover refitting."
    ]
    if patients < FEW_PATIENTS:
        notes.append(f"With under {FEW_PATIENTS} patients, intervals run narrow.")
    return notes


def about_scores(table: PredictionTable, statistics: Statistics) -> list[str]:
    notes = about_sampling(table, statistics)
    if table.probabilities is None:
        return [
            *notes,
            "AUROC, AUPRC, ECE, Brier and NLL need a `p_<class>` column for each class.",
        ]
    rows = np.arange(len(table.labels))
    if zeros := int((table.probabilities[rows, table.labels] == 0).sum()):
        notes.append(
            f"In {counted(zeros, 'row')} the label has probability 0, which `nll` counts as 36. "
            "If that comes from rounding, give more decimals."
        )
    if other := int(
        (table.probabilities[rows, table.predicted] < table.probabilities.max(1)).sum()
    ):
        notes.append(
            f"In {counted(other, 'row')} `predicted` is not the most probable class. An ordinal "
            "rule or a threshold does that; so do columns in the wrong order."
        )
    return notes


def _scores(
    table: PredictionTable, rows: Flags, classes: int, weights: Weights, weight: str
) -> dict[str, Floats]:
    labels, predicted, patients = table.labels[rows], table.predicted[rows], table.patients[rows]
    shares = 1 / np.bincount(patients)[patients] if weight == "patient" else None
    if table.probabilities is None:
        confusion = weighted_confusion(labels, predicted, classes, patients, weights, shares)
        return {name: metric(confusion) for name, metric in CONFUSION_METRICS.items()}
    predictions = Predictions(labels, patients, predicted[None], table.probabilities[None, rows])
    return repeat_scores(predictions, 0, weights, shares)
