"""One entrant's rows in each table of the board."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from bench.board.entrants import Entrant
from bench.board.resampling import Resampler, Scores
from bench.board.schema import WEIGHTS, Rows
from bench.spec.params import Params
from bench.stats.arrays import Floats
from bench.stats.bootstrap import estimate
from bench.stats.catalogue import metrics_for
from bench.stats.confusion import CLASS_METRICS, confusion_counts

ABSENT = "a class is absent"


def summarise(entrant: Entrant, resampler: Resampler, params: Params) -> dict[str, Rows]:
    cohort, level, predictions = params.cohort, params.statistics.level, entrant.predictions
    classes, metrics = cohort.classes, metrics_for(cohort.nominal)
    scores = {weight: resampler.scores(entrant.name, predictions, weight) for weight in WEIGHTS}
    spread = resampler.spread(entrant.name, predictions)
    by_repeat = [_counts(part, len(classes)) for part in predictions.partition_by("repeat")]
    tables: dict[str, Rows] = {
        "metrics": [
            {"weight": weight, "metric": metric}
            | estimate(scores[weight][metric], level, ABSENT)._asdict()
            for weight in WEIGHTS
            for metric in metrics
        ],
        "classes": [
            {"weight": weight, "class": name, "metric": metric}
            | estimate(scores[weight][metric][:, k], level, "a repeat never predicts it")._asdict()
            for weight in WEIGHTS
            for k, name in enumerate(classes)
            for metric in CLASS_METRICS
        ],
        "confusion": [
            {"label": classes[label], "predicted": classes[predicted], "count": int(count)}
            for (label, predicted), count in np.ndenumerate(np.sum(by_repeat, axis=0))
        ],
        "calibration": list(_calibration(scores, spread["perfect_ece"], level)),
        "folds": list(_folds(entrant, spread[cohort.main_metric][:, 1:])),
        "spread": [row for metric in metrics for row in _spread(metric, spread[metric])],
        "choices": [
            {"choice": choice, "folds": folds}
            for choice, folds in Counter(entrant.choices["choice"].sort()).most_common()
        ],
        "provenance": [{"key": key, "value": value} for key, value in _flat(entrant.provenance)],
        "flags": [
            {"flag": flag} for flag in [*_never_predicted(by_repeat, classes), *entrant.flags]
        ],
    }
    return {table: [{"name": entrant.name} | row for row in rows] for table, rows in tables.items()}


def _counts(predictions: pl.DataFrame, classes: int) -> Floats:
    labels, predicted = predictions["label"].to_numpy(), predictions["predicted"].to_numpy()
    return confusion_counts(labels, predicted, classes)


def _calibration(
    scores: dict[str, Scores], floors: Floats, level: float
) -> Iterator[dict[str, Any]]:
    for weight, metric in product(WEIGHTS, ("ece", "brier", "nll")):
        raw, calibrated = scores[weight][metric], scores[weight][f"calibrated_{metric}"]
        difference, low, high, _ = estimate(calibrated - raw, level, ABSENT)
        values = {
            "raw": float(raw[0]),
            "calibrated": float(calibrated[0]),
            "difference": difference,
        }
        yield {"weight": weight, "metric": metric, **values, "low": low, "high": high}
    floor = {"raw": float(floors[0]), "calibrated": float(floors[1])}
    yield {"weight": "sample", "metric": "perfect_ece", **floor}


def _folds(entrant: Entrant, scores: Floats) -> Iterator[dict[str, Any]]:
    sizes = entrant.predictions.group_by("repeat", "fold").agg(
        pl.col("temperature").first(), samples=pl.len()
    )
    for row in entrant.choices.join(sizes, ["repeat", "fold"]).sort("repeat", "fold").to_dicts():
        yield row | {"test_score": float(scores[row["repeat"], row["fold"]])}


def _spread(metric: str, scores: Floats) -> Iterator[dict[str, Any]]:
    for over, values in (("folds", scores[:, 1:].ravel()), ("repeats", scores[:, 0])):
        sd = float(values.std(ddof=1)) if len(values) > 1 else None
        ends = {"min": float(values.min()), "max": float(values.max())}
        yield {"metric": metric, "across": over, "mean": float(values.mean()), "sd": sd, **ends}


def _never_predicted(by_repeat: list[Floats], classes: list[str]) -> Iterator[str]:
    silent = sum(counts.sum(0) == 0 for counts in by_repeat)
    for name, repeats in zip(classes, np.ravel(silent), strict=True):
        if repeats:
            some = f" in {repeats} of {len(by_repeat)} repeats" * int(repeats < len(by_repeat))
            yield f'the class "{name}" is never predicted{some}'


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)
