"""A board as Polars frames."""

import contextlib
import os
import warnings
from pathlib import Path
from typing import Any, Literal

import polars as pl

from bench.board.reading import Board
from bench.board.schema import WEIGHTS, Rows
from bench.spec.errors import SettingsError, not_one_of
from bench.workspace.freshness import changes_since
from bench.workspace.layout import Workspace
from bench.workspace.lock_file import records_another_board
from bench.workspace.rollback import recover

Weight = Literal["sample", "patient"]

_ESTIMATE: dict[str, Any] = dict.fromkeys(("value", "low", "high"), pl.Float64)
_METRICS = {"metric": pl.String, **_ESTIMATE, "reason": pl.String}
_BOARD = {
    **dict.fromkeys(("name", "kind"), pl.String),
    **_ESTIMATE,
    **dict.fromkeys(("rank", "rank_low", "rank_high"), pl.Int64),
    "tied_with_best": pl.Boolean,
    "selected": pl.Int64,
    "reason": pl.String,
    "flags": pl.List(pl.String),
}


def leaderboard(
    workspace: str | os.PathLike[str] = ".", *, metric: str | None = None, weight: Weight = "sample"
) -> pl.DataFrame:
    """The rows of `bench leaderboard`, for a folder inside a workspace. Warns if they are stale."""
    check_weight(weight)
    if not (folder := Path(workspace).expanduser()).is_dir():
        raise SettingsError(f"There is no folder {folder}. Name a workspace.")
    with contextlib.chdir(folder):
        found = Workspace.find()
    recover(found)
    board = Board(found.board)
    if changes := ", ".join(changes_since(found, board.facts)):
        warnings.warn(
            f"This board is out of date. Changed since: {changes}. Run `dvc repro`.", stacklevel=2
        )
    elif records_another_board(found):
        warnings.warn("dvc.lock records another board. Run `dvc checkout`.", stacklevel=2)
    return board_frame(board.leaderboard(metric or board.facts["main_metric"], weight))


def check_weight(weight: str) -> None:
    if weight not in WEIGHTS:
        raise SettingsError(f"the weight {not_one_of(str(weight), WEIGHTS)}")


def board_frame(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame(rows, _BOARD)


def metrics_frame(rows: Rows) -> pl.DataFrame:
    return pl.DataFrame(rows, _METRICS)
