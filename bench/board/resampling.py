"""Every row's scores on the same resampled components, remembered from one board to the next."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load, save

from bench.compute.files import digest, write_bytes
from bench.spec.errors import BenchError
from bench.spec.params import Statistics
from bench.stats.arrays import Floats
from bench.stats.bootstrap import draw_weights
from bench.stats.scoring import Predictions, weighted_scores


class Resampler:
    def __init__(
        self, samples: pl.DataFrame, statistics: Statistics, memory: Path, method: int
    ) -> None:
        self._samples, self._statistics, self._memory = samples["sample"], statistics, memory
        self._labels = samples["label"].to_numpy()
        self._clusters = np.unique(samples["component"].to_numpy(), return_inverse=True)[1]
        self._used: set[Path] = set()
        arrays = self._labels.tolist(), self._clusters.tolist()
        self._signature = digest([method, statistics.replicates, statistics.seed, *arrays])

    def scores(self, name: str, table: pl.DataFrame) -> dict[str, Floats]:
        """Each metric on the cohort itself, then on each replicate."""
        predictions = self._arrays(name, table)
        key = hashlib.sha256(self._signature.encode())
        key.update(predictions.predicted.tobytes() + predictions.probabilities.tobytes())
        file = self._memory / key.hexdigest()
        self._used.add(file)
        if not file.exists():
            write_bytes(file, save(weighted_scores(predictions, self._weights)))
        return load(file.read_bytes())

    def forget_unused(self) -> None:
        for file in set(self._memory.glob("*")) - self._used:
            file.unlink()

    @cached_property
    def _weights(self) -> Floats:
        settings = self._statistics
        return draw_weights(self._labels, self._clusters, settings.replicates, settings.seed)

    def _arrays(self, name: str, table: pl.DataFrame) -> Predictions:
        table, repeats = table.sort("repeat", "sample"), table["repeat"].n_unique()
        if table["sample"].to_list() != self._samples.to_list() * repeats:
            raise BenchError(f"{name} does not predict each sample once a repeat. Run `dvc repro`.")
        lists = table["probabilities"]
        probabilities = lists.list.to_array(len(lists[0])).to_numpy()
        return Predictions(
            self._labels,
            self._clusters,
            table["predicted"].to_numpy().reshape(repeats, -1),
            probabilities.reshape(repeats, len(self._samples), -1),
        )
