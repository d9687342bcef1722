"""The board as it may be published: its own numbers, without ids, file names or paths."""

from bench.board.reading import Board
from bench.board.schema import Rows
from bench.report import layouts
from bench.report.privacy import public_facts, public_flag, public_provenance, public_settings
from bench.report.prose import sentence_case
from bench.spec.params import Cohort
from bench.spec.procedures import PROCEDURES, SELECTOR


class PublicBoard:
    def __init__(self, board: Board, cohort: Cohort, title: str | None = None) -> None:
        self._board = board
        self._sections: dict[str, dict[str, Rows]] = {}
        own = "Own cohort" if cohort.table else board.facts["cohort"]
        own = own.upper() if own == cohort.recipe else sentence_case(own)  # recipes are acronyms
        self.facts = public_facts(board.facts, title or own)
        self.entries = board.table("entries")

    def leaderboard(self, metric: str, weight: str) -> Rows:
        rows = self._board.leaderboard(metric, weight)
        return [row | {"flags": list(map(public_flag, row["flags"]))} for row in rows]

    def section(self, name: str, table: str, weight: str = "sample") -> Rows:
        if table not in self._sections:
            by_name = self._sections[table] = {}
            for row in self._board.table(table):
                by_name.setdefault(row.pop("name"), []).append(row)
        rows = [
            {key: value for key, value in row.items() if key != "weight"}
            for row in self._sections[table].get(name, [])
            if row.get("weight", weight) == weight
        ]
        if table == "flags":
            return [{"flag": public_flag(row["flag"])} for row in rows]
        if table in ("folds", "choices") and name not in PROCEDURES:
            return [row | {"choice": public_settings(row["choice"])} for row in rows]
        return public_provenance(rows) if table == "provenance" else rows

    def findings(self, rows: Rows, metric: str) -> list[str]:
        return layouts.findings(rows, metric, self.facts, self.section(SELECTOR, "gaps"))

    def cautions(self) -> list[str]:
        return layouts.cautions(self.facts, self.entries)
