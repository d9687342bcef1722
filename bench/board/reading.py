"""Reads board.duckdb. It imports neither NumPy nor Polars, so that answers come at once."""

import json
from pathlib import Path
from typing import Any

import duckdb

from bench.board.schema import FORMAT, Rows, sql_text
from bench.spec.errors import BenchError, SettingsError, suggestion
from bench.spec.procedures import SELECTOR
from bench.stats.catalogue import check_metric


class Board:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise BenchError("There is no board yet. Run `dvc repro`.")
        try:
            self._database = duckdb.connect(path, read_only=True)
            self.facts: dict[str, Any] = json.loads(self._rows("FROM about")[0]["facts"])
        except duckdb.Error:
            raise BenchError(f"{path} is damaged. Run `dvc repro` to build it again.") from None
        if self.facts["format"] != FORMAT:
            raise BenchError(f"{path} is from another version of Foldwise. Run `dvc repro`.")

    def leaderboard(self, metric: str, weight: str) -> Rows:
        """Procedures, then the candidates from best to worst. Hidden ones keep their ranks."""
        check_metric(metric, self.facts["nominal"])
        rows = self._rows(f"""
            SELECT name, kind, value, low, high, rank, rank_low, rank_high, tied_with_best, reason
            FROM entries JOIN metrics USING (name) LEFT JOIN ranks USING (name, weight, metric)
            WHERE status = 'active' AND metric = {sql_text(metric)} AND weight = {sql_text(weight)}
            ORDER BY kind = 'candidate', name <> {sql_text(SELECTOR)}, rank NULLS LAST, name
        """)
        flags, choices = self.table("flags"), self.section(SELECTOR, "choices") if rows else []
        selected = {each["choice"]: each["folds"] for each in choices}
        return [
            row
            | {"flags": [each["flag"] for each in flags if each["name"] == row["name"]]}
            | {"selected": selected.get(row["name"], 0) if row["kind"] == "candidate" else None}
            for row in rows
        ]

    def table(self, table: str) -> Rows:
        return self._rows(f"FROM {table}")

    def section(self, name: str, table: str) -> Rows:
        """One entry's rows of a table."""
        names = [entry["name"] for entry in self.table("entries")]
        if name not in names:
            raise SettingsError(
                f'"{name}" is not on the board.{suggestion(name, names)} See `bench candidates`.'
            )
        return self._rows(f"SELECT * EXCLUDE (name) FROM {table} WHERE name = {sql_text(name)}")

    def _rows(self, sql: str) -> Rows:
        answer = self._database.execute(sql)
        columns = [column[0] for column in answer.description]
        return [dict(zip(columns, row, strict=True)) for row in answer.fetchall()]
