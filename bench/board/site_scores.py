"""Each site's score, with an interval from resampling that site's own patients."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bench.board.schema import Rows
from bench.board.subsets import (
    FEWEST_FOR_AN_INTERVAL,
    needs_every_class,
    needs_two_classes,
    why_undefined,
)
from bench.cohort.relations import relation_keys
from bench.spec.params import Params
from bench.splits.sites import site_names
from bench.stats.arrays import Integers, Weights
from bench.stats.bootstrap import Estimate, draw_weights, estimate
from bench.stats.confusion import CONFUSION_METRICS, weighted_confusion


class _Site(NamedTuple):
    name: str | None
    rows: Integers
    labels: Integers
    clusters: Integers
    patients: int


class SiteScorer:
    def __init__(self, samples: pl.DataFrame, params: Params) -> None:
        """`samples` are the scored ones, sorted. Those without a site count as one more site."""
        self._params, self._samples = params, len(samples)
        self._weights: dict[tuple[str | None, str], Weights] = {}
        named = samples.with_columns(site_names(samples)).with_row_index("row")
        parts = named.partition_by("site") if named["site"].is_not_null().any() else []
        sites = [
            _Site(
                part["site"][0],
                part["row"].to_numpy(),
                part["label"].to_numpy(),
                np.unique(part["component"].to_numpy(), return_inverse=True)[1],
                len(set(relation_keys(part, "patient"))),
            )
            for part in parts
        ]
        self._sites = sorted(sites, key=lambda s: (s.name is None, -s.patients, s.name))

    def rows(self, predictions: pl.DataFrame) -> Rows:
        """Accuracy too, since it is defined where a site lacks a class."""
        ordered = predictions.sort("repeat", "sample")["predicted"].to_numpy()
        predicted = ordered.reshape(-1, self._samples)
        return [
            self._row(site, metric, predicted[:, site.rows])
            for metric in (self._params.cohort.main_metric, "accuracy")
            for site in self._sites
        ]

    def _row(self, site: _Site, metric: str, predicted: Integers) -> dict[str, Any]:
        score = self._estimate(site, metric, predicted)
        large = site.name is not None and site.patients >= self._params.protocol.min_gap_patients
        return (
            {"site": site.name, "patients": site.patients, "samples": len(site.rows)}
            | {"metric": metric, **score._asdict()}
            | {"in_gap": large and score.value is not None}
        )

    def _estimate(self, site: _Site, metric: str, predicted: Integers) -> Estimate:
        classes = self._params.cohort.classes
        if reason := why_undefined(metric, set(site.labels.tolist()), classes):
            return Estimate(None, None, None, reason)
        weights, count = self._resamples(site, metric), len(classes)
        confusions = (
            weighted_confusion(site.labels, each, count, site.clusters, weights)
            for each in predicted
        )
        scores = np.mean([CONFUSION_METRICS[metric](each) for each in confusions], axis=0)
        if weights.shape[1] < FEWEST_FOR_AN_INTERVAL:
            return Estimate(float(scores[0]), None, None, "too few patients")
        return estimate(scores, self._params.statistics.level, "a class is absent")

    def _resamples(self, site: _Site, metric: str) -> Weights:
        """Only a resample without a score is drawn again, or a rare class would be in them all."""
        if (site.name, metric) not in self._weights:
            needed = np.zeros_like(site.labels)
            if needs_every_class(metric):
                needed = site.labels
            elif needs_two_classes(metric):
                needed = (site.labels == np.bincount(site.labels).argmax()).astype(np.int64)
            settings = self._params.statistics
            weights = draw_weights(needed, site.clusters, settings.replicates, settings.seed)
            self._weights[site.name, metric] = weights
        return self._weights[site.name, metric]
