"""What `bench.evaluate` returns."""

from dataclasses import dataclass, field

import polars as pl

from bench.api.boards import Weight, board_frame, check_weight, metrics_frame
from bench.board.schema import Rows
from bench.spec.errors import SettingsError, not_one_of
from bench.spec.params import Cohort
from bench.spec.procedures import SELECTOR
from bench.stats.catalogue import check_metric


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
