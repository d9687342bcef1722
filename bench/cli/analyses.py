"""`bench compare`, `bench robustness` and `bench explain`."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from bench.board import notes
from bench.board.schema import Rows
from bench.cli.estimates import Weight, WeightOption
from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.report.cells import with_intervals
from bench.workspace.layout import Workspace

Metrics = Annotated[
    list[str] | None, Option("--metric", help="Repeat it for several. Default: the main metric.")
]


class Part(StrEnum):
    perturbations = "perturbations"
    focus = "focus"


def compare(
    names: Annotated[
        list[str] | None, Argument(help="Default: the pairs in statistics.comparisons.")
    ] = None,
    metrics: Metrics = None,
    weight: WeightOption = Weight.sample,
    format: FormatOption = Format.table,
) -> None:
    """Paired differences, a minus b, Holm-adjusted within each metric."""
    from bench.workspace import analyses

    workspace = open_workspace()
    rows = analyses.comparisons(workspace, names or [], metrics or [], weight)
    if format == Format.table:  # two long names and five numbers do not fit in one line
        rows = [
            {"a minus b": f"{row['a']}\n- {row['b']}"} | {k: row[k] for k in list(row)[2:]}
            for row in rows
        ]
    caveat = "Refitting adds noise that these p-values leave out, so they run small."
    _print(workspace, [("Paired differences", rows)], format, caveat, weight=weight)


def robustness(
    name: str,
    section: Annotated[
        Part | None, Option(help="One part. JSON and CSV hold one, by default the perturbations.")
    ] = None,
    metrics: Metrics = None,
    format: FormatOption = Format.table,
) -> None:
    """Score perturbed images and focus pairs with the fold models that never saw them."""
    from bench.workspace import analyses

    workspace, tables = open_workspace(), []
    if section != Part.focus:
        rows = analyses.perturbations(workspace, name, metrics or [])
        tables.append((f"{name} under perturbations; the interval is of the difference", rows))
    if section == Part.focus or (not section and format.for_people):
        rows = analyses.focus(workspace, name)
        tables.append(("Focus pairs" if rows else "There are no focus pairs.", rows))
    _print(workspace, tables, format)


def explain(name: str, format: FormatOption = Format.table) -> None:
    """Draw a tile model's scores over each slide or field; on fields, measure them against DAB."""
    from bench.workspace import analyses

    workspace = open_workspace()
    rows, folder = analyses.explanation(workspace, name)
    where = f"The maps are in {workspace.stored_path(folder)}."
    if any(row["metric"] == "attention_in_dab" for row in rows):
        where += " Black outlines the DAB mask."
    _print(workspace, [(name, rows)], format, where)


def _print(
    workspace: Workspace,
    tables: list[tuple[str, Rows]],
    format: Format,
    *more: str,
    weight: Weight = Weight.sample,
) -> None:
    from bench.board.reading import Board

    board = Board(workspace.board)
    print_paragraph([*staleness(workspace, board), notes.heading(board.facts, weight)], format)
    for title, rows in tables:
        print_paragraph(["", title], format)
        print_rows(with_intervals(rows, board.facts) if format.for_people else rows, format)
    print_paragraph(["", *more, *notes.caveats(board.facts, [])], format)
