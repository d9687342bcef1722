"""Prints an analysis of variance."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from bench.board.schema import Rows
from bench.cli.output import Format, print_paragraph, print_rows
from bench.spec.phrases import counted

if TYPE_CHECKING:
    from bench.stats.anova.results import Analysis


class Section(StrEnum):
    anova = "anova"
    means = "means"
    comparisons = "comparisons"
    assumptions = "assumptions"
    outliers = "outliers"


SectionOption = Annotated[
    Section | None, Option(help="One section. JSON and CSV hold one, by default the anova.")
]

# The one section that can be empty, and still needs its header in CSV.
OUTLIER_COLUMNS = (
    *("row", "levels", "value", "fitted"),
    *("studentised", "mad_score", "grubbs_p", "flagged_by"),
)
# For people, so that a table fits in 80 columns.
HIDDEN = {"lsd_low", "lsd_high", "scale", "logit_mean", "logit_se"}
SHORT = {
    "eta_sq": "eta2",
    "partial_eta_sq": "partial",
    "omega_sq": "omega2",
    "lsd_group": "LSD",
    "tukey_group": "Tukey",
    "tukey_low": "low",
    "tukey_high": "high",
    "difference": "a - b",
    "studentised": "t",
    "mad_score": "MAD",
    "grubbs_p": "Grubbs p",
    "flagged_by": "by",
}


def print_analysis(
    analysis: "Analysis",
    format: Format,
    section: Section | None = None,
    opening: Sequence[str] | None = None,
) -> None:
    """The opening, the sections, then the cautions. `opening` replaces the classic sentence."""
    from bench.board.anova_sentences import cautions, classic_sentence

    rest = analysis.without_outliers
    if opening is None:
        opening = [classic_sentence(analysis)]
        if rest and analysis.outliers:
            opening += ["", f"Without the outliers: {classic_sentence(rest)}"]
    print_paragraph(opening, format)
    if format.for_people:
        for each in [section] if section else Section:
            _print_section(analysis, each, "", format)
            if rest and analysis.outliers and each != Section.outliers:
                _print_section(rest, each, "Without the outliers. ", format)
    else:
        _print_data(analysis, section or Section.anova, format)
    print_paragraph(["", *cautions(analysis)], format)


def _print_data(analysis: "Analysis", section: Section, format: Format) -> None:
    rows: Rows = getattr(analysis, section)
    if section == Section.outliers:  # of the whole table: these are the rows that are dropped
        print_rows(rows, format, OUTLIER_COLUMNS)
        return
    if analysis.without_outliers:
        both = {"all rows": rows, "without outliers": getattr(analysis.without_outliers, section)}
        rows = [{"analysis": name} | row for name, each in both.items() for row in each]
    print_rows(rows, format)


def _print_section(analysis: "Analysis", section: Section, prefix: str, format: Format) -> None:
    rows: Rows = getattr(analysis, section)
    print_paragraph(["", prefix + _title(analysis, section)], format)
    hidden = HIDDEN if any(row.get("reason") for row in rows) else HIDDEN | {"reason"}
    if section == Section.comparisons:
        hidden = hidden | {"se"}
    shown = [{SHORT.get(k, k): _cell(v) for k, v in r.items() if k not in hidden} for r in rows]
    if shown:
        print_rows(shown, format)


def _title(analysis: "Analysis", section: Section) -> str:
    options = analysis.options
    percent = f"{100 * options.level:g}%"
    block = f", with {options.block} as a block" if options.block else ""
    back = ", transformed back from the logit" if options.logit else ""
    return {
        Section.anova: f"Type III ANOVA of {options.modelled}, "
        f"on {counted(len(analysis.rows), 'row')}{block}",
        Section.means: f"Least-squares means of {options.response}{back}, with {percent} "
        "intervals. Levels that share a letter were not shown to differ",
        Section.comparisons: f"Differences in {options.modelled}, with Tukey's {percent} "
        "intervals. p_lsd is not adjusted for the number of pairs",
        Section.assumptions: "Assumptions. A small p speaks against one",
        Section.outliers: "Outliers. Chance alone flags at least 3 rows in 1,000"
        if analysis.outliers
        else "No row is flagged as an outlier.",
    }[section]


def _cell(value: Any) -> Any:
    if isinstance(value, dict):
        return ", ".join(value.values())
    return ", ".join(value) if isinstance(value, list) else value
