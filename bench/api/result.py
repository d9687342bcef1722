"""What `bench.evaluate` returns."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from bench.api.boards import Weight, board_frame, check_weight, metrics_frame
from bench.board.building import build_tables, write_board
from bench.board.entrants import StoredCandidate
from bench.board.reading import Board
from bench.board.resampling import Resampler
from bench.board.schema import WEIGHTS, Rows
from bench.spec.errors import SettingsError, not_one_of
from bench.spec.params import Cohort, Params
from bench.spec.procedures import SELECTOR
from bench.stats.catalogue import check_metric, metrics_for
from bench.workspace.methods import METHODS
from bench.workspace.stages.splits import Audited

_PREDICTIONS = ["name", "repeat", "fold", "sample", "patient", "label", "predicted", "score"]
_PREDICTIONS += ["probabilities", "calibrated", "temperature"]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The frames have the columns of the SQL views, and `row`: a sample's place in the arrays."""

    predictions: pl.DataFrame
    inner_scores: pl.DataFrame
    selections: pl.DataFrame
    splits: pl.DataFrame
    audit: pl.DataFrame
    _cohort: Cohort = field(repr=False)
    _boards: dict[tuple[str, str], Rows] = field(repr=False)  # by metric and weight

    @property
    def classes(self) -> list[str]:
        """What `label` and `predicted` are indices of, and the order of the probabilities."""
        return list(self._cohort.classes)

    def leaderboard(self, metric: str | None = None, *, weight: Weight = "sample") -> pl.DataFrame:
        """The procedures, then the candidates from best to worst, as in `bench leaderboard`."""
        metric = metric or self._cohort.main_metric
        check_metric(metric, self._cohort.nominal)
        check_weight(weight)
        return board_frame(self._boards[metric, weight])

    def metrics(self, name: str = SELECTOR, *, weight: Weight = "sample") -> pl.DataFrame:
        """Every metric of one row. Of a single candidate, the selector's are its own."""
        if name not in (names := self.leaderboard(weight=weight)["name"].to_list()):
            raise SettingsError(f"the row {not_one_of(name, names)}")
        own = [
            row | {"metric": metric}
            for (metric, weighted), rows in self._boards.items()
            for row in rows
            if (row["name"], weighted) == (name, weight)
        ]
        return metrics_frame(own)

    def __repr__(self) -> str:
        shown = self.leaderboard().select("name", "kind", "value", "low", "high", "rank")
        return repr(shown.rename({"value": self._cohort.main_metric}))


def result_of(
    stored: list[StoredCandidate], audited: Audited, params: Params, ids: list[str], file: Path
) -> Result:
    """Builds the board in `file`, which the result does not need afterwards."""
    resampler = Resampler(audited.tested, params.statistics, None, METHODS["board"])
    tables, procedures = build_tables(stored, resampler, params)
    write_board(file, tables, {"nominal": params.cohort.nominal})
    board, rows = Board(file), pl.DataFrame({"sample": ids, "row": range(len(ids))})
    predictions = {each.name: each.predictions for each in procedures}
    predictions |= {each.name: each.results.predictions for each in stored}

    def stacked(tables: dict[str, pl.DataFrame], key: str, kept: list[str]) -> pl.DataFrame:
        return pl.concat(
            table.with_columns(pl.lit(name).alias(key)).select(kept)
            for name, table in tables.items()
        )

    def with_rows(table: pl.DataFrame) -> pl.DataFrame:
        return table.join(rows, "sample", maintain_order="left")

    in_order = {name: with_rows(each).sort("repeat", "row") for name, each in predictions.items()}
    return Result(
        stacked(in_order, "name", [*_PREDICTIONS, "row"]),
        stacked(
            {each.name: each.results.inner_scores for each in stored},
            "name",
            ["name", "repeat", "fold", "settings", "score", "macro_f1", "chosen"],
        ),
        stacked(
            {each.name: each.members for each in procedures},
            "procedure",
            ["procedure", "repeat", "fold", "name", "weight"],
        ),
        with_rows(audited.splits.to_frame(audited.samples["sample"])),
        pl.DataFrame([check._asdict() for check in audited.checks]),
        params.cohort,
        {
            (metric, weight): board.leaderboard(metric, weight)
            for metric in metrics_for(params.cohort.nominal)
            for weight in WEIGHTS
        },
    )
