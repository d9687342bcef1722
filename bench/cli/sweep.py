"""`bench sweep`."""

import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from bench.cli import anova_output
from bench.cli.candidates import NoRun
from bench.cli.opening import open_workspace
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.compute.progress import printable, say
from bench.report.cells import with_intervals
from bench.spec.errors import BenchError


class Section(StrEnum):
    effects = "effects"
    levels = "levels"
    runs = "runs"
    anova = "anova"
    means = "means"
    comparisons = "comparisons"
    assumptions = "assumptions"
    outliers = "outliers"


TITLES = {
    Section.effects: "Factors, on resampled patients. gap is the best level's lead over the worst",
    Section.levels: "Marginal means. Levels share their patients, so compare them by the gap",
    Section.runs: "Runs",
}


def sweep(
    file: Annotated[Path, Argument(metavar="FILE", help="The sweep's file.")],
    response: Annotated[
        str | None, Option(help="A metric, or seconds. Default: the file's.")
    ] = None,
    interactions: Annotated[bool, Option("--interactions", help="Fit pairs of factors.")] = False,
    logit: Annotated[bool, Option("--logit", help="Model the response's logit.")] = False,
    drop_outliers: Annotated[bool, Option("--drop-outliers", help="Show both analyses.")] = False,
    section: Annotated[
        Section | None, Option(help="One section. JSON and CSV hold one, by default the effects.")
    ] = None,
    no_run: NoRun = False,
    format: FormatOption = Format.table,
) -> None:
    """Run a full factorial on inner validation, and say which factors matter."""
    from bench.board.sweep_reading import read_report
    from bench.workspace.sweeping import run_sweep

    workspace = open_workspace()
    asked = {"response": response, "interactions": interactions, "logit": logit}
    asked = {
        key: value for key, value in (asked | {"drop_outliers": drop_outliers}).items() if value
    }
    folder = run_sweep(workspace, file, asked, run=not no_run)
    if no_run:
        say("Registered. `dvc repro` runs it.")
        return
    report, place = read_report(folder), Path(os.path.relpath(folder))
    print_paragraph([report["summary"]], format)
    for each in [section] if section else _usual_sections(report, format):
        _print_section(report, each, format)
    way_on = (
        "This sweep saw patients that every candidate is tested on, so its winner, submitted as "
        "it is, would score too well. To settle these factors inside each fold, run"
    )
    stored = f"The runs and figures are in {place}."
    print_paragraph(["", *report["notes"], stored, "", way_on], format)
    command = f"  bench submit {shlex.quote(str(place / 'candidate.yaml'))}"
    (print if format.for_people else say)(printable(command))  # on one line, to be copied


def _usual_sections(report: dict[str, Any], format: Format) -> list[Section]:
    classic = [Section.anova] * report["has_classic"]
    if not report["effects"]:
        sections = [*classic, Section.means] if classic else [Section.runs]
    else:
        sections = [Section.effects, Section.levels, *classic]
    return sections if format.for_people else sections[:1]


def _print_section(report: dict[str, Any], section: Section, format: Format) -> None:
    from bench.board.sweep_reading import classic_analysis

    if section not in TITLES:
        classic = classic_analysis(report)
        anova_output.print_analysis(classic, format, anova_output.Section(section), opening=[])
        return
    if not (rows := report[section]):
        raise BenchError("Training time does not depend on the patients. Use `--section anova`.")
    if format.for_people:
        print_paragraph(["", TITLES[section]], format)
        shown = [{k: v for k, v in row.items() if k != "tied"} for row in rows]
        rows = with_intervals(shown, {"statistics": report})
    print_rows(rows, format)
