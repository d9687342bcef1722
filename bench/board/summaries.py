"""One entrant's rows in each table of the board."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from bench.board.entrants import Entrant
from bench.spec.params import Params
from bench.stats.arrays import Floats
from bench.stats.bootstrap import estimate
from bench.stats.catalogue import metrics_for
from bench.stats.confusion import CLASS_METRICS, CONFUSION_METRICS, Confusion, confusion_counts

Rows = list[dict[str, Any]]


def summarise(entrant: Entrant, scores: dict[str, Floats], params: Params) -> dict[str, Rows]:
    cohort, level = params.cohort, params.statistics.level
    classes = cohort.classes
    by_repeat = [_counts(part, classes) for _, part in entrant.predictions.group_by("repeat")]
    tables: dict[str, Rows] = {
        "metrics": [
            {"metric": metric, **estimate(scores[metric], level, "a class is absent")._asdict()}
            for metric in metrics_for(cohort.nominal)
        ],
        "classes": [
            {"class": name, "metric": metric}
            | estimate(scores[metric][:, k], level, "a repeat never predicts the class")._asdict()
            for k, name in enumerate(classes)
            for metric in CLASS_METRICS
        ],
        "confusion": [
            {"label": classes[label], "predicted": classes[predicted], "count": int(count)}
            for (label, predicted), count in np.ndenumerate(np.sum(by_repeat, axis=0))
        ],
        "folds": list(_folds(entrant, classes, cohort.main_metric)),
        "provenance": [{"key": key, "value": value} for key, value in _flat(entrant.provenance)],
        "flags": [
            {"flag": flag} for flag in [*_never_predicted(by_repeat, classes), *entrant.flags]
        ],
    }
    return {table: [{"name": entrant.name} | row for row in rows] for table, rows in tables.items()}


def _counts(predictions: pl.DataFrame, classes: list[str]) -> Floats:
    labels, predicted = predictions["label"].to_numpy(), predictions["predicted"].to_numpy()
    return confusion_counts(labels, predicted, len(classes))


def _folds(entrant: Entrant, classes: list[str], metric: str) -> Iterator[dict[str, Any]]:
    parts = entrant.predictions.select("repeat", "fold", "label", "predicted").partition_by(
        "repeat", "fold", as_dict=True
    )
    for choice in entrant.choices.iter_rows(named=True):
        part = parts[choice["repeat"], choice["fold"]]
        score = CONFUSION_METRICS[metric](Confusion(_counts(part, classes)))
        yield choice | {"samples": len(part), "test_score": float(score)}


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
