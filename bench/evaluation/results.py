"""A candidate's results, as they are stored."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from bench.compute.files import read_json, write_json
from bench.compute.formats import DamagedError
from bench.compute.frames import frame_notes, read_frame, write_frame
from bench.spec.errors import BenchError

PREDICTIONS = "predictions.parquet"
INNER_PREDICTIONS = "inner_predictions.parquet"
INNER_SCORES = "inner_scores.parquet"
CURVES = "learning_curves.parquet"
FOCUS = "focus_predictions.parquet"
MODELS = "models.safetensors"
RECORD = "record.json"


@dataclass(frozen=True)
class Results:
    folder: Path

    @cached_property
    def record(self) -> dict[str, Any]:
        """Provenance and fit counts. It is written last, so without it there are no results."""
        try:
            return read_json(self.folder / RECORD)
        except (FileNotFoundError, DamagedError):
            return {}

    @cached_property
    def predictions(self) -> pl.DataFrame:
        return self.read(PREDICTIONS)

    @cached_property
    def inner_scores(self) -> pl.DataFrame:
        return self.read(INNER_SCORES)

    def read(self, name: str) -> pl.DataFrame:
        return read_frame(self.checked(name))

    def checked(self, name: str) -> Path:
        """A `dvc checkout` that is cut short leaves files of two versions in one folder."""
        file = self.folder / name
        if (found := frame_notes(file).get("provenance")) and json.loads(found) != self.record:
            raise BenchError(f"{file} is from another run than its {RECORD}. Run `dvc repro`.")
        return file

    def write(self, tables: dict[str, pl.DataFrame], record: dict[str, Any]) -> None:
        (self.folder / RECORD).unlink(missing_ok=True)
        for file, table in tables.items():
            write_traced(
                self.folder / file, table.with_columns(slug=pl.lit(self.folder.name)), record
            )
        write_json(self.folder / RECORD, record)


def write_traced(path: Path, table: pl.DataFrame, record: dict[str, Any]) -> None:
    """With the split hash and provenance in its metadata, so that a copy can still be traced."""
    write_frame(path, table, {"split_hash": record["split_hash"], "provenance": json.dumps(record)})
