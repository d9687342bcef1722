"""The runs of a sweep. Each trains on one inner training set, and predicts its validation fold."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bench.compute.files import UNFINISHED, digest
from bench.compute.formats import DamagedError
from bench.compute.frames import frame_notes, read_frame, write_frame
from bench.spec.errors import SettingsError
from bench.spec.grid import Setting
from bench.splits.folds import Splits
from bench.stats.arrays import Floats, Integers

_SCHEMA: dict[str, Any] = {
    "key": pl.String,
    "seconds": pl.Float64,
    "predicted": pl.List(pl.Int64),
    "probabilities": pl.List(pl.Float64),
}


class Job(NamedTuple):
    key: str
    variant: int  # which of the sweep's candidates
    setting: Setting
    fold: int  # its place among the inner folds


class Outcome(NamedTuple):
    seconds: float
    predicted: Integers  # [validation samples]
    probabilities: Floats  # [validation samples, classes]

    @property
    def failed(self) -> bool:
        return not np.isfinite(self.probabilities).all()


def replicate_folds(splits: Splits, labels: Integers, wanted: int | None) -> list[int]:
    """Places in `splits.inner()`, in order, passing over folds that lack a class to score."""
    classes, inner = len(np.unique(labels)), splits.inner()
    usable = [
        at for at, part in enumerate(inner) if len(np.unique(labels[part.held_out])) == classes
    ]
    count = wanted or min(len(usable), len(inner) // len(splits.roles))
    if not 0 < count <= len(usable):
        raise SettingsError(
            f"replicates: each takes an inner fold that has every class, and there are "
            f"{len(usable)}. Ask for fewer, or raise protocol.repeats in params.yaml."
        )
    return usable[:count]


class RunLog:
    """Finished runs by content key, saved as they come, so that a killed sweep resumes."""

    def __init__(self, folder: Path, split_hash: str) -> None:
        """Runs on other splits or labels are dropped."""
        self._note = {"split_hash": split_hash}
        self._file, self._folder = folder / "predictions.parquet", folder
        self._outcomes: dict[str, Outcome] = {}
        for stray in folder.glob(f"*{UNFINISHED}"):
            stray.unlink()
        for file in sorted(folder.glob("predictions*.parquet")):
            try:
                self._outcomes |= dict(_read(file, split_hash))
            except DamagedError:  # its runs are made again
                file.unlink()

    def __contains__(self, key: str) -> bool:
        return key in self._outcomes

    def __getitem__(self, key: str) -> Outcome:
        return self._outcomes[key]

    def add(self, outcomes: dict[str, Outcome]) -> None:
        self._outcomes |= outcomes
        self._write(self._folder / f"predictions-{digest([*outcomes])[:16]}.parquet", [*outcomes])

    def finish(self) -> None:
        """Into one file. Runs that the design no longer has stay, in case it returns to them."""
        self._write(self._file, sorted(self._outcomes))
        for part in self._folder.glob("predictions-*.parquet"):
            part.unlink()

    def _write(self, file: Path, keys: Sequence[str]) -> None:
        rows = [
            (key, seconds, predicted.tolist(), probabilities.ravel().tolist())
            for key in keys
            for seconds, predicted, probabilities in [self[key]]
        ]
        write_frame(file, pl.DataFrame(rows, _SCHEMA, orient="row"), self._note)


def _read(file: Path, split_hash: str) -> Iterator[tuple[str, Outcome]]:
    runs = read_frame(file)
    current = frame_notes(file).get("split_hash") == split_hash
    for key, seconds, predicted, flat in runs.iter_rows() if current else ():
        yield key, Outcome(seconds, np.array(predicted), np.reshape(flat, (len(predicted), -1)))
