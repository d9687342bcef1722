"""One entrant's rows in each table of the board."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from bench.board.entrants import Entrant
from bench.board.gaps import gaps
from bench.board.memory import ROWS
from bench.board.resampling import Resampler, Scores
from bench.board.schema import WEIGHTS, Rows
from bench.board.site_scores import SiteScorer
from bench.board.subsets import why_undefined
from bench.cohort.relations import relation_keys
from bench.compute.files import digest
from bench.spec.params import Params
from bench.splits.sites import site_names
from bench.stats.arrays import Floats
from bench.stats.bootstrap import estimate
from bench.stats.catalogue import metrics_for
from bench.stats.confusion import CLASS_METRICS, confusion_counts

ABSENT = "a class is absent"


class Summaries:
    """Each entrant's tables are worked out once, whichever others come and go."""

    def __init__(self, resampler: Resampler, params: Params) -> None:
        self._resampler, self._params = resampler, params
        self._sites = SiteScorer(resampler.samples, params)
        self._setting = digest([params.model_dump(), resampler.samples.write_json()])

    def of(self, entrant: Entrant, scores: dict[str, Scores]) -> dict[str, Rows]:
        """`scores` are the entrant's own, by weight."""
        compute = partial(summarise, entrant, scores, self._resampler, self._sites, self._params)
        if entrant.kind == "procedure":  # its provenance names every candidate
            return compute()
        about = [self._setting, entrant.name, entrant.provenance, entrant.flags]
        frames = (entrant.predictions, entrant.choices)
        inputs = [json.dumps(about).encode(), *(f.write_ipc(None).getvalue() for f in frames)]
        return self._resampler.memory.recall(inputs, compute, ROWS)


def summarise(
    entrant: Entrant,
    scores: dict[str, Scores],
    resampler: Resampler,
    sites: SiteScorer,
    params: Params,
) -> dict[str, Rows]:
    cohort, level, predictions = params.cohort, params.statistics.level, entrant.predictions
    classes, metrics = cohort.classes, metrics_for(cohort.nominal)
    spread = resampler.spread(entrant.name, predictions)
    tested = _tested(predictions, resampler.samples)
    by_fold = {metric: _fold_scores(metric, spread[metric], tested, classes) for metric in metrics}
    folds = list(_folds(entrant, tested, by_fold[cohort.main_metric], params))
    by_site = sites.rows(predictions)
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
        "folds": folds,
        "sites": by_site,
        "gaps": gaps(by_site, folds, params),
        "spread": [
            {"metric": metric, "across": across} | _spread(values)
            for metric in metrics
            for across, values in (("folds", by_fold[metric]), ("repeats", spread[metric][:, 0]))
        ],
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


def _tested(predictions: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """What each test fold holds, in the order of the folds."""
    patients = pl.Series("patient_key", relation_keys(samples, "patient"))
    return (
        predictions.join(samples.select("sample", site_names(samples), patients), "sample")
        .group_by("repeat", "fold")
        .agg(
            pl.col("temperature").first(),
            patients=pl.col("patient_key").n_unique(),
            samples=pl.len(),
            labels=pl.col("label").unique(),
            sites=pl.col("site").unique().sort().str.join(" + "),
        )
        .sort("repeat", "fold")
    )


def _fold_scores(metric: str, scores: Floats, tested: pl.DataFrame, classes: list[str]) -> Floats:
    undefined = [bool(why_undefined(metric, each, classes)) for each in tested["labels"].to_list()]
    return np.where(undefined, np.nan, scores[:, 1:].ravel())


def _folds(
    entrant: Entrant, tested: pl.DataFrame, scores: Floats, params: Params
) -> Iterator[dict[str, Any]]:
    cohort, by_site = params.cohort, params.protocol.holdout == "site"
    rows = entrant.choices.join(tested, ["repeat", "fold"]).sort("repeat", "fold")
    rows = rows.with_columns(test_score=scores).fill_nan(None)
    for row in rows.to_dicts():
        reason = why_undefined(cohort.main_metric, row.pop("labels"), cohort.classes)
        yield row | {"sites": row["sites"] if by_site else None, "reason": reason}


def _spread(scores: Floats) -> dict[str, Any]:
    """Of the `count` scores that are defined."""
    values = scores[~np.isnan(scores)]
    if not len(values):
        return {"count": 0}
    sd = float(values.std(ddof=1)) if len(values) > 1 else None
    ends = {"min": float(values.min()), "max": float(values.max())}
    return {"mean": float(values.mean()), "sd": sd, **ends, "count": len(values)}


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
