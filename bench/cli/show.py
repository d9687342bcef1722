"""`bench show`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from bench.board import notes
from bench.board.schema import Rows
from bench.cli.estimates import Weight, WeightOption
from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.report.layouts import TITLES, WEIGHTED, laid_out, main_spread, site_tables
from bench.spec.errors import SettingsError


class Section(StrEnum):
    metrics = "metrics"
    classes = "classes"
    confusion = "confusion"
    calibration = "calibration"
    folds = "folds"
    sites = "sites"
    gaps = "gaps"
    spread = "spread"
    choices = "choices"
    provenance = "provenance"


def show(
    name: str,
    section: Annotated[
        Section | None, Option(help="One section. JSON and CSV hold one, by default the metrics.")
    ] = None,
    weight: WeightOption = Weight.sample,
    format: FormatOption = Format.table,
) -> None:
    """Show one row of the board in full."""
    from bench.board.reading import Board

    sections = [each for each in Section if weight == Weight.sample or each in WEIGHTED]
    if section and section not in sections:
        raise SettingsError(f"--weight patient applies to {', '.join(WEIGHTED)}, not {section}.")
    workspace = open_workspace()
    board = Board(workspace.board)
    if not board.facts["sites"]:
        if section == Section.sites:
            raise SettingsError(
                "The cohort gives no sites. Add a `site` column, or name it in cohort.columns."
            )
        sections = [each for each in sections if each != Section.sites]
    flags = [f"* {row['flag']}." for row in board.section(name, "flags")]
    print_paragraph(
        [*staleness(workspace, board), name, notes.heading(board.facts, weight), *flags], format
    )

    def rows_of(table: Section) -> Rows:
        return [row for row in board.section(name, table) if row.pop("weight", weight) == weight]

    if not format.for_people:
        print_rows(rows_of(section or Section.metrics), format)
        return
    if section:
        sections = [section, Section.gaps] if section == Section.sites else [section]
    for each in sections:
        rows, title = rows_of(each), TITLES[each]
        if each == Section.spread and not section:
            rows = main_spread(rows, board.facts)
        print_paragraph(["", title], format)
        if each == Section.sites:
            _print_sites(rows, board.facts, format)
        else:
            print_rows(laid_out(each, rows, board.facts), format)
    print_paragraph(["", *notes.caveats(board.facts, [])], format)


def _print_sites(rows: Rows, facts: dict[str, Any], format: Format) -> None:
    for shown in site_tables(rows, facts).values():
        print_rows(shown, format)
        print_paragraph([""], format)
    print_paragraph(notes.about_sites(facts), format)
