"""`bench leaderboard`."""

from collections.abc import Collection
from typing import Annotated, Any

from typer import Option

from bench.board import notes
from bench.cli.estimates import Weight, WeightOption, with_intervals
from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.spec.procedures import SELECTOR
from bench.workspace.layout import Workspace

COLUMNS = ["name", "kind", "value", "low", "high", "rank", "rank_low", "rank_high"]
COLUMNS += ["tied_with_best", "selected", "reason", "flags"]


def leaderboard(
    metric: Annotated[
        str | None, Option(help="Default: qwk, or balanced_accuracy if classes have no order.")
    ] = None,
    weight: WeightOption = Weight.sample,
    format: FormatOption = Format.table,
) -> None:
    """Rank the candidates below the procedures, with patient-cluster intervals."""
    print_board(open_workspace(), metric, format, weight=weight)


def print_board(
    workspace: Workspace,
    metric: str | None,
    format: Format,
    only: Collection[str] = (),
    weight: Weight = Weight.sample,
) -> None:
    from bench.board.reading import Board

    board = Board(workspace.board)
    metric = metric or board.facts["main_metric"]
    everyone = board.leaderboard(metric, weight)
    rows = [row for row in everyone if not only or row["name"] in only or row["rank"] is None]
    print_paragraph([*staleness(workspace, board), notes.heading(board.facts, weight), ""], format)
    footnotes = []
    if format.for_people:
        marks = {row["name"]: _marks(row) for row in rows}
        shown = [
            {
                "rank": row["rank"],
                "range": _rank_range(row),
                "name": row["name"] + " *" * bool(marks[row["name"]]),
                metric: row["value"],
                "low": row["low"],
                "high": row["high"],
                "selected": row["selected"],
            }
            for row in rows
        ]
        print_rows(with_intervals(shown, board.facts), format)
        footnotes = [f"* {name}: {'; '.join(found)}." for name, found in marks.items() if found]
    else:
        print_rows(rows, format, COLUMNS)
    if not rows:
        footnotes = ["There are no candidates yet. Add one with `bench submit FILE`."]
    entries, gap = board.table("entries"), notes.selection_gap(everyone, metric)
    caveats = [*notes.about_ranks(board.facts, entries), *notes.caveats(board.facts, entries)]
    if everyone and board.facts["protocol"]["holdout"] == "site":
        gap += notes.site_gap(board.section(SELECTOR, "gaps"))
    print_paragraph(["", *gap, *footnotes, *caveats], format)


def _rank_range(row: dict[str, Any]) -> str:
    if row["rank"] is None:
        return ""
    ends = dict.fromkeys((row["rank_low"], row["rank_high"]))
    return "-".join(map(str, ends)) + " =" * row["tied_with_best"]


def _marks(row: dict[str, Any]) -> list[str]:
    return row["flags"] + [f"undefined, since {row['reason']}"] * bool(row["reason"])
