"""`bench leaderboard`."""

from collections.abc import Collection
from typing import Annotated

from typer import Option

from bench.board import notes
from bench.cli.estimates import Weight, WeightOption
from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.report import layouts
from bench.spec.procedures import SELECTOR
from bench.workspace.layout import Workspace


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
        print_rows(layouts.board_table(rows, metric, board.facts), format)
        footnotes = layouts.footnotes(rows)
    else:
        print_rows(rows, format, layouts.BOARD_COLUMNS)
    if not rows:
        footnotes = [notes.NO_CANDIDATES]
    gaps = board.section(SELECTOR, "gaps") if everyone else []
    findings = layouts.findings(everyone, metric, board.facts, gaps)
    cautions = layouts.cautions(board.facts, board.table("entries"))
    print_paragraph(["", *findings, *footnotes, *cautions], format)
