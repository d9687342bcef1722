"""The board's rows, laid out for people."""

from typing import Any

from bench.board import notes
from bench.board.schema import Rows
from bench.report.cells import with_intervals

BOARD_COLUMNS = ["name", "kind", "value", "low", "high", "rank", "rank_low", "rank_high"]
BOARD_COLUMNS += ["tied_with_best", "selected", "reason", "flags"]
TITLES = {
    "metrics": "Metrics, averaged over repeats",
    "classes": "Classes",
    "confusion": "Confusion matrix, pooled over repeats: a row for each label",
    "calibration": "Calibration. perfect_ece is what a calibrated model shows at this size",
    "folds": "Folds",
    "sites": "Sites",
    "gaps": "Gaps: the best score minus the worst",
    "spread": "Spread of the scores that are defined",
    "choices": "How often each choice was made",
    "provenance": "Provenance",
}
WEIGHTED = ("metrics", "classes", "calibration")


def board_table(rows: Rows, metric: str, facts: dict[str, Any]) -> Rows:
    shown = [
        {
            "rank": row["rank"],
            "range": rank_range(row),
            "name": row["name"] + " *" * bool(marks(row)),
            metric: row["value"],
            "low": row["low"],
            "high": row["high"],
            "selected": row["selected"],
        }
        for row in rows
    ]
    return with_intervals(shown, facts)


def rank_range(row: dict[str, Any]) -> str:
    if row["rank"] is None:
        return ""
    ends = dict.fromkeys((row["rank_low"], row["rank_high"]))
    return "-".join(map(str, ends)) + " =" * row["tied_with_best"]


def marks(row: dict[str, Any]) -> list[str]:
    return row["flags"] + [f"undefined, since {row['reason']}"] * bool(row["reason"])


def footnotes(rows: Rows) -> list[str]:
    return [f"* {row['name']}: {'; '.join(marks(row))}." for row in rows if marks(row)]


def findings(rows: Rows, metric: str, facts: dict[str, Any], selector_gaps: Rows) -> list[str]:
    by_site = facts["protocol"]["holdout"] == "site"
    return notes.selection_gap(rows, metric) + notes.site_gap(selector_gaps) * by_site


def cautions(facts: dict[str, Any], entries: Rows) -> list[str]:
    return [*notes.about_ranks(facts, entries), *notes.caveats(facts, entries)]


def site_tables(rows: Rows, facts: dict[str, Any]) -> dict[str, Rows]:
    """One for each metric."""
    tables: dict[str, Rows] = {}
    for row in rows:
        tables.setdefault(row["metric"], []).append(
            {"site": row["site"] or "(none)", "patients": row["patients"]}
            | {"samples": row["samples"], row["metric"]: row["value"]}
            | {"low": row["low"], "high": row["high"]}
            | {"in gap": "yes" * row["in_gap"], "reason": row["reason"]}
        )
    return {metric: with_intervals(shown, facts) for metric, shown in tables.items()}


def main_spread(rows: Rows, facts: dict[str, Any]) -> Rows:
    return [row for row in rows if row["metric"] in (facts["main_metric"], "macro_f1")]


def laid_out(section: str, rows: Rows, facts: dict[str, Any]) -> Rows:
    if section == "confusion":
        counts = {(row["label"], row["predicted"]): row["count"] for row in rows}
        classes = facts["classes"]
        return [{"": label} | {k: counts[label, k] for k in classes} for label in classes]
    if section == "folds":
        by_site = facts["protocol"]["holdout"] == "site"
        unused = ("repeat", "samples") if by_site else ("sites", "patients")
        rows = [{k: v for k, v in row.items() if k not in unused} for row in rows]
    if section == "choices":  # a candidate's are settings, which have no weight
        rows = [{k: v for k, v in row.items() if v is not None} for row in rows]
    short = {"inner_score": "inner", "test_score": "test"}
    return with_intervals([{short.get(k, k): v for k, v in row.items()} for row in rows], facts)
