"""Reads board.duckdb. It imports neither NumPy nor Polars, so that answers come at once."""

from pathlib import Path

from bench.board.board_file import damage_reported, open_board
from bench.board.schema import Rows, sql_text
from bench.spec.errors import SettingsError, suggestion
from bench.spec.procedures import SELECTOR
from bench.stats.catalogue import check_metric


class Board:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._database, self.facts = open_board(path)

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
        with damage_reported(self._path):
            answer = self._database.execute(sql)
            columns = [column[0] for column in answer.description]
            return [dict(zip(columns, row, strict=True)) for row in answer.fetchall()]
