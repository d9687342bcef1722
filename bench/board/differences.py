"""Paired differences between sets of predictions, on the same resampled patients."""

from collections.abc import Sequence

import polars as pl

from bench.board.resampling import Resampler
from bench.board.schema import Rows
from bench.board.summaries import ABSENT
from bench.stats.bootstrap import estimate
from bench.stats.comparison import holm, paired_p


def compare(
    predictions: dict[str, pl.DataFrame],
    pairs: Sequence[tuple[str, str]],
    metrics: Sequence[str],
    resampler: Resampler,
    weight: str,
) -> Rows:
    """a minus b. Each metric's pairs are one family for Holm's adjustment."""
    scores = {name: resampler.scores(name, table, weight) for name, table in predictions.items()}
    rows = []
    for metric in metrics:
        differences = [scores[a][metric] - scores[b][metric] for a, b in pairs]
        p_values = [paired_p(each) for each in differences]
        for (a, b), each, p, p_holm in zip(
            pairs, differences, p_values, holm(p_values), strict=True
        ):
            difference, low, high, _ = estimate(each, resampler.statistics.level, ABSENT)
            interval = {"difference": difference, "low": low, "high": high}
            rows.append({"a": a, "b": b, "metric": metric, **interval, "p": p, "p_holm": p_holm})
    return rows


def perturbation_effects(
    original: pl.DataFrame, perturbed: pl.DataFrame, metrics: Sequence[str], resampler: Resampler
) -> Rows:
    """Each perturbation's score, and that minus the original's."""
    before = resampler.scores("the original", original)
    after = {
        str(name): resampler.scores(str(name), table)
        for (name,), table in perturbed.partition_by("perturbation", as_dict=True).items()
    }
    rows = []
    for metric in metrics:
        for name, scores in ({"none": before} | after).items():
            change = estimate(scores[metric] - before[metric], resampler.statistics.level, ABSENT)
            rows.append(
                {"perturbation": name, "metric": metric, "value": float(scores[metric][0])}
                | {"difference": change.value, "low": change.low, "high": change.high}
            )
    return rows
