"""The sections about the whole study: the cohort, the audit, the choices and the sweeps."""

from typing import Any

from bench.board.schema import Rows
from bench.board.sweep_reading import classic_analysis
from bench.report import figures
from bench.report.cells import level_of, with_intervals
from bench.report.content import Figure, Part, Study, Table
from bench.report.flow import class_rows, cohort_flow, flow_chart, flow_rows
from bench.report.forests import Estimate, forest
from bench.report.privacy import public_detail
from bench.report.prose import check_meaning, sentence_case
from bench.report.public_board import PublicBoard
from bench.spec.procedures import ENSEMBLE, SELECTOR
from bench.splits.checks import Check

_NOTHING = ("nothing to check", "nothing to search")


def cohort_part(study: Study) -> Part:
    flow = cohort_flow(study.manifest, study.tested)
    caption = f"From the {study.found_as}s found to the samples scored."
    steps, classes = flow_rows(flow), class_rows(study.tested, study.board.facts["classes"])
    return Part(
        "Cohort",
        "",
        [Figure("flow", "Flow", caption, flow_chart(flow, study.found_as))],
        [
            Table("flow", "Found, left out and scored", steps, steps),
            Table(
                "cohort", "Scored samples. A patient may be in several classes", classes, classes
            ),
        ],
    )


def audit_part(checks: list[Check]) -> Part:
    rows = [check._replace(detail=_detail(check))._asdict() for check in checks]
    # Each fold has its own line for partial samples, and here they read alike.
    rows = list({tuple(row.values()): row for row in rows}.values())
    note = "`bench audit` names the samples and patients behind each count."
    return Part("Audit", "", tables=[Table("audit", "Leakage audit", rows, rows)], notes=[note])


def selection_part(board: PublicBoard) -> Part:
    part, protocol = Part("Selection", ""), board.facts["protocol"]
    folds, rows = protocol["repeats"] * protocol["outer_folds"], []
    for name, caption in (
        (SELECTOR, "The outer folds in which inner validation chose each candidate."),
        (ENSEMBLE, "Each candidate's share of all the weight, and the folds that used it."),
    ):
        own = board.section(name, "choices")
        drawing = figures.choices(own, folds, weighted=name == ENSEMBLE)
        part.figures.append(Figure(f"{name}-choices", f"The {name}'s choices", caption, drawing))
        rows += [{"procedure": name} | row for row in own]
    part.tables.append(Table("selections", "The candidates that each procedure used", rows, rows))
    return part


def sweep_part(slug: str, report: dict[str, Any]) -> Part:
    part = Part(report["name"], f"sweeps/{slug}", opening=[report["summary"]])
    part.notes += report["notes"]
    facts, means, kind = {"statistics": report}, report["levels"], "marginal mean"
    tables: list[tuple[str, str, Rows]] = [
        ("effects", "Factors. gap is the best level's lead over the worst", report["effects"]),
        ("levels", "Marginal means", means),
    ]
    if not means and report["has_classic"]:  # training time, in which patients have no part
        classic = classic_analysis(report)
        means, kind = classic.means, "least-squares mean"
        tables = [("anova", "Analysis of variance", classic.anova), ("means", "Means", means)]
    for key, title, rows in filter(lambda table: table[2], tables):
        shown = [{k: v for k, v in row.items() if k != "tied"} for row in rows]
        part.tables.append(Table(key, title, rows, with_intervals(shown, facts)))
    groups: dict[str, list[Estimate]] = {}
    for row in means:
        level = Estimate(row["level"], row["mean"], row["low"], row["high"])
        groups.setdefault(row["factor"], []).append(level)
    if groups:
        label = f"{report['response']}: {kind} and {level_of(facts)} interval"
        caption = "Levels share their folds, so compare them by the test, not by their overlap."
        part.figures.append(Figure("means", "Means", caption, forest(groups, label)))
    return part


def _detail(check: Check) -> str:
    if check.status == "pass" and check.detail.startswith(_NOTHING):
        return "Does not apply: there is nothing of this kind to check."
    if detail := public_detail(check.check, check.detail):
        return f"{detail if detail.startswith('p = ') else sentence_case(detail)}."
    return check_meaning(check.check)
