"""`bench show`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from bench.board import notes
from bench.cli.leaderboard import interval
from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, Rows, print_paragraph, print_rows


class Section(StrEnum):
    metrics = "metrics"
    classes = "classes"
    confusion = "confusion"
    folds = "folds"
    provenance = "provenance"


TITLES = {
    Section.metrics: "Metrics, averaged over repeats",
    Section.classes: "Classes",
    Section.confusion: "Confusion matrix, pooled over repeats: a row for each label",
    Section.folds: "Folds",
    Section.provenance: "Provenance",
}


def show(
    name: str,
    section: Annotated[
        Section | None, Option(help="One section. JSON and CSV hold one, by default the metrics.")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Show one row of the board in full."""
    from bench.board.reading import Board

    workspace = open_workspace()
    board = Board(workspace.board)
    flags = [f"* {row['flag']}." for row in board.section(name, "flags")]
    print_paragraph(
        [*staleness(workspace, board), name, notes.heading(board.facts), *flags], format
    )
    if not format.for_people:
        print_rows(board.section(name, section or Section.metrics), format)
        return
    for each in [section] if section else Section:
        print_paragraph(["", TITLES[each]], format)
        print_rows(_laid_out(each, board.section(name, each), board.facts), format)
    print_paragraph(["", *notes.caveats(board.facts, [])], format)


def _laid_out(section: Section, rows: Rows, facts: dict[str, Any]) -> Rows:
    if section == Section.confusion:
        counts = {(row["label"], row["predicted"]): row["count"] for row in rows}
        classes = facts["classes"]
        return [{"": label} | {k: counts[label, k] for k in classes} for label in classes]
    if section in (Section.metrics, Section.classes):
        reasons = any(row["reason"] for row in rows)
        return [
            {key: row[key] for key in ("class", "metric", "value") if key in row}
            | {notes.interval_title(facts): interval(row)}
            | ({"reason": row["reason"]} if reasons else {})
            for row in rows
        ]
    return rows
