"""A labelled table's samples as an external test set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.board.schema import Rows
from bench.board.table_scores import about_sampling, score_table
from bench.cohort.manifest import build_manifest
from bench.cohort.prediction_table import PredictionTable
from bench.cohort.rows import Row
from bench.evaluation.ensemble import Combined
from bench.exports.description import Description
from bench.spec.phrases import counted


class LabelledSamples:
    def __init__(self, rows: Sequence[Row], about: Description) -> None:
        """Refuses a table with faulty labels or ids, as a cohort's would be."""
        self._about = about
        sound = [replace(row, problem=None) for row in rows]
        manifest = build_manifest(sound, about.cohort({})).rows_by_key(
            "sample", named=True, unique=True
        )
        self._records = {row: manifest[row.sample] for row in rows}
        self.rows = [row for row in rows if self._records[row]["status"] != "excluded"]
        self.components = {row: self._records[row]["component"] for row in self.rows}
        self.scorable = [row for row in self.rows if self._records[row]["status"] == "hard"]

    def label(self, row: Row) -> str:
        return "|".join(self._about.classes[k] for k in self._records[row]["allowed"])

    def scores(self, predictions: dict[Row, Combined], weight: str) -> tuple[Rows, list[str]]:
        """Of the calibrated probabilities, with the sentences that belong to them."""
        about = self._about
        rows = [row for row in self.scorable if row in predictions]
        table = PredictionTable(
            np.unique([self.components[row] for row in rows], return_inverse=True)[1],
            np.zeros(len(rows), np.int64),
            np.array([self._records[row]["label"] for row in rows]),
            np.array([predictions[row].predicted for row in rows]),
            np.array([predictions[row].calibrated for row in rows]),
        )
        scores = score_table(table, about.classes, about.nominal, about.statistics, weight)
        notes = about_sampling(table, about.statistics)
        reasons = Counter(r["reason"] for r in self._records.values() if r["status"] != "hard")
        notes += [f"Not scored, {counted(n, 'row')}: {reason}." for reason, n in reasons.items()]
        return scores, notes
