"""The ensemble against the selector, on subsets that played no part in fixing its rule."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.stats import ttest_1samp

from bench.compute.frames import matrix
from bench.evaluation.ensemble import fit_ensemble
from bench.evaluation.nested import Evaluation
from bench.evaluation.selection import Complexity, Contender, select
from bench.stats.bootstrap import draw_weights, estimate
from bench.stats.confusion import CONFUSION_METRICS, Confusion, confusion_counts
from bench.stats.scoring import Predictions, one_metric
from benchmarks.real_bags import candidate, kirc
from benchmarks.small_cohorts import IMAGES, ebhi, of_rows, subset_splits

HEADS = ("softmax", "coral", "corn")
METRICS = ("qwk", "balanced_accuracy", "accuracy", "severe_error")
FRESH = range(2000, 2030)  # seeds below 2000 were seen before the rule was final
RIVALS = {
    "selector": "`selector`",
    "regraded": "`selector`, with the ensemble's way to a class",
    "hindsight": "the best candidate in hindsight",
}


def ensemble(workspace: Path | None = None) -> Iterator[str]:
    """Cohort | rival | metric | the rival's score | the ensemble's | the difference | its interval.

    `workspace` is one of EBHI that already has the features.
    """
    yield from on_ebhi(workspace, FRESH)
    yield from on_kirc()


def on_ebhi(workspace: Path | None, seeds: Sequence[int]) -> Iterator[str]:
    """Each subset's five fold models are scored on all the other patients."""
    cohorts, scores = ebhi(workspace), []
    first = next(iter(cohorts.values()))
    widths = [cohort.bags[0].shape[1] for cohort in cohorts.values() for _ in HEADS]
    for seed in seeds:
        rows, splits = subset_splits(first, seed)
        results = [
            of_rows(cohort, rows).evaluate(candidate("mean", head), splits)
            for cohort, head in product(cohorts.values(), HEADS)
        ]
        folds = _predicted(results, widths).filter(pl.col("row") >= IMAGES).partition_by("fold")
        own = {
            name: np.mean([_scores(fold, name, first.classes) for fold in folds], 0)
            for name in ("ensemble", "selector", "regraded", *map(str, range(len(results))))
        }
        best = max((own[str(at)] for at in range(len(results))), key=lambda each: each[0])
        scores.append(own | {"hindsight": best})
    for rival, (at, metric) in product(RIVALS, enumerate(METRICS)):
        ours, theirs = (np.array([s[name][at] for s in scores]) for name in ("ensemble", rival))
        interval = ttest_1samp(ours - theirs, 0).confidence_interval()
        if rival == "selector" or metric == "qwk":
            yield _row("EBHI", rival, metric, theirs.mean(), ours.mean(), *interval)


def on_kirc() -> Iterator[str]:
    """The whole cohort under the default protocol, with the board's paired bootstrap."""
    cohort = kirc()
    splits, choices = cohort.splits(), product(("mean", "max", "min"), HEADS)
    results = [cohort.evaluate(candidate(*each), splits) for each in choices]
    table = _predicted(results, [0] * len(results)).sort("repeat", "row")
    clusters = np.unique(cohort.patients, return_inverse=True)[1]
    weights = draw_weights(cohort.labels, clusters, 2000, 0)

    def scores(name: str, metric: str) -> np.ndarray:
        predicted = table[name].to_numpy().reshape(-1, len(clusters))
        stated = np.eye(cohort.classes)[predicted]
        return one_metric(metric, Predictions(cohort.labels, clusters, predicted, stated), weights)

    best = max(map(str, range(len(results))), key=lambda name: scores(name, "qwk")[0])
    for rival, metric in product(RIVALS, METRICS):
        if rival == "selector" or metric == "qwk":
            ours = scores("ensemble", metric)
            theirs = scores(best if rival == "hindsight" else rival, metric)
            _, low, high, _ = estimate(ours - theirs, 0.95, "")
            yield _row("KIRC", rival, metric, theirs[0], ours[0], low, high)


def _predicted(results: list[Evaluation], widths: list[int]) -> pl.DataFrame:
    """A column of predicted classes for each procedure, and for each candidate by its index."""
    parts = []
    for repeat, fold in results[0].models:
        place = {"repeat": repeat, "fold": fold}
        outer = [each.predictions.filter(**place) for each in results]
        inner = [each.inner_predictions.filter(**place) for each in results]
        tried = [each.inner_scores.filter("chosen", **place) for each in results]
        chosen = select(
            [
                Contender(each["score"][0], each["macro_f1"][0], Complexity(0, False, width), "")
                for each, width in zip(tried, widths, strict=True)
            ]
        )
        tested, seen = (np.stack([matrix(t["probabilities"]) for t in ts]) for ts in (outer, inner))
        labels, alone = inner[0]["label"].to_numpy(), slice(chosen, chosen + 1)
        parts.append(
            outer[0]["repeat", "fold", "row", "label"].with_columns(
                *(each["predicted"].alias(str(at)) for at, each in enumerate(outer)),
                selector=outer[chosen]["predicted"],
                ensemble=fit_ensemble(seen, labels, True).predict(tested).predicted,
                regraded=fit_ensemble(seen[alone], labels, True).predict(tested[alone]).predicted,
            )
        )
    return pl.concat(parts)


def _scores(fold: pl.DataFrame, name: str, classes: int) -> list[float]:
    counts = confusion_counts(fold["label"].to_numpy(), fold[name].to_numpy(), classes)
    return [float(CONFUSION_METRICS[metric](Confusion(counts))) for metric in METRICS]


def _row(
    cohort: str, rival: str, metric: str, theirs: float, ours: float, *interval: float | None
) -> str:
    bounds = " to ".join(f"{each:+.3f}" for each in interval)
    scores = f"{theirs:.3f} | {ours:.3f} | {ours - theirs:+.3f} | {bounds}"
    return f"| {cohort} | {RIVALS[rival]} | `{metric}` | {scores} |"
