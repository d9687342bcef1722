"""Every row's scores on the same resampled components, remembered from one board to the next."""

from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from bench.board.memory import ARRAYS, Memory
from bench.board.schema import WEIGHTS
from bench.cohort.relations import relation_keys
from bench.compute.files import digest
from bench.compute.frames import matrix
from bench.spec.errors import BenchError
from bench.spec.params import Statistics
from bench.stats.arrays import Floats, Weights
from bench.stats.bootstrap import draw_weights
from bench.stats.calibration import perfect_ece
from bench.stats.scoring import Predictions, repeat_scores, weighted_scores

Scores = dict[str, Floats]


class Resampler:
    def __init__(
        self, samples: pl.DataFrame, statistics: Statistics, memory: Path | None, method: int
    ) -> None:
        self.samples, self.statistics = samples, statistics
        self._labels = samples["label"].to_numpy()
        self._clusters = np.unique(samples["component"].to_numpy(), return_inverse=True)[1]
        patients = np.unique(np.array(relation_keys(samples, "patient")), return_inverse=True)[1]
        patient_shares = 1 / np.bincount(patients)[patients]
        self._shares = {"sample": np.ones(len(samples)), "patient": patient_shares}
        arrays = self._labels.tolist(), self._clusters.tolist()
        self.memory = Memory(
            memory, digest([method, statistics.replicates, statistics.seed, *arrays])
        )

    def scores(self, name: str, table: pl.DataFrame, weight: str = "sample") -> Scores:
        """Each metric on the cohort itself, then on each replicate."""
        return self._scores(self._arrays(name, table), self._shares[weight])

    def by_weight(self, name: str, table: pl.DataFrame) -> dict[str, Scores]:
        predictions = self._arrays(name, table)
        return {weight: self._scores(predictions, self._shares[weight]) for weight in WEIGHTS}

    def _scores(self, predictions: Predictions, shares: Floats) -> Scores:
        def compute() -> Scores:
            scores = weighted_scores(predictions, self._weights, shares)
            return {metric: np.ascontiguousarray(each) for metric, each in scores.items()}

        arrays = (shares, *vars(predictions).values())
        inputs = (b"" if each is None else each.tobytes() for each in arrays)
        return self.memory.recall(inputs, compute, ARRAYS)

    def spread(self, name: str, table: pl.DataFrame) -> Scores:
        """Each metric `[repeats, 1 + folds]`, on a whole repeat and then on each of its folds.

        Also `perfect_ece`, for raw and calibrated probabilities.
        """
        predictions = self._arrays(name, table)
        folds = (
            table.sort("repeat", "sample")["fold"].to_numpy().reshape(predictions.predicted.shape)
        )
        repeats = []
        for repeat, fold in enumerate(folds):
            members = np.zeros((2 + folds.max(), self._clusters.max() + 1))
            members[0] = members[1 + fold, self._clusters] = 1
            repeats.append(repeat_scores(predictions, repeat, members))
        both = predictions.probabilities, predictions.calibrated
        floors = [perfect_ece(each, self.statistics.seed) for each in both if each is not None]
        stacked = {key: np.stack([each[key] for each in repeats]) for key in repeats[0]}
        return stacked | {"perfect_ece": np.array(floors)}

    @cached_property
    def _weights(self) -> Weights:
        settings = self.statistics
        return draw_weights(self._labels, self._clusters, settings.replicates, settings.seed)

    def _arrays(self, name: str, table: pl.DataFrame) -> Predictions:
        table, repeats = table.sort("repeat", "sample"), table["repeat"].n_unique()
        if not table["sample"].equals(pl.concat([self.samples["sample"]] * repeats)):
            raise BenchError(f"{name} does not predict each sample once a repeat. Run `dvc repro`.")
        shape = (repeats, len(self.samples), -1)
        return Predictions(
            self._labels,
            self._clusters,
            table["predicted"].to_numpy().reshape(repeats, -1),
            matrix(table["probabilities"]).reshape(shape),
            matrix(table["calibrated"]).reshape(shape) if "calibrated" in table.columns else None,
        )
