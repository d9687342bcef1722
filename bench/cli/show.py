"""`bench show`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from bench.board import notes
from bench.board.schema import Rows
from bench.cli.estimates import Weight, WeightOption, with_intervals
from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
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


TITLES = {
    Section.metrics: "Metrics, averaged over repeats",
    Section.classes: "Classes",
    Section.confusion: "Confusion matrix, pooled over repeats: a row for each label",
    Section.calibration: "Calibration. perfect_ece is what a calibrated model shows at this size",
    Section.folds: "Folds",
    Section.sites: "Sites",
    Section.gaps: "Gaps: the best score minus the worst",
    Section.spread: "Spread of the scores that are defined",
    Section.choices: "How often each choice was made",
    Section.provenance: "Provenance",
}
WEIGHTED = (Section.metrics, Section.classes, Section.calibration)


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

    sections = list(WEIGHTED if weight == Weight.patient else Section)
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
            rows = [
                row for row in rows if row["metric"] in (board.facts["main_metric"], "macro_f1")
            ]
        print_paragraph(["", title], format)
        if each == Section.sites:
            _print_sites(rows, board.facts, format)
        else:
            print_rows(_laid_out(each, rows, board.facts), format)
    print_paragraph(["", *notes.caveats(board.facts, [])], format)


def _print_sites(rows: Rows, facts: dict[str, Any], format: Format) -> None:
    for metric in dict.fromkeys(row["metric"] for row in rows):
        shown = [
            {"site": row["site"] or "(none)", "patients": row["patients"]}
            | {"samples": row["samples"], metric: row["value"]}
            | {"low": row["low"], "high": row["high"]}
            | {"in gap": "yes" * row["in_gap"], "reason": row["reason"]}
            for row in rows
            if row["metric"] == metric
        ]
        print_rows(with_intervals(shown, facts), format)
        print_paragraph([""], format)
    print_paragraph(notes.about_sites(facts), format)


def _laid_out(section: Section, rows: Rows, facts: dict[str, Any]) -> Rows:
    if section == Section.confusion:
        counts = {(row["label"], row["predicted"]): row["count"] for row in rows}
        classes = facts["classes"]
        return [{"": label} | {k: counts[label, k] for k in classes} for label in classes]
    if section == Section.folds:
        by_site = facts["protocol"]["holdout"] == "site"
        unused = ("repeat", "samples") if by_site else ("sites", "patients")
        rows = [{k: v for k, v in row.items() if k not in unused} for row in rows]
    if section == Section.choices:  # a candidate's are settings, which have no weight
        rows = [{k: v for k, v in row.items() if v is not None} for row in rows]
    short = {"inner_score": "inner", "test_score": "test"}
    return with_intervals([{short.get(k, k): v for k, v in row.items()} for row in rows], facts)
