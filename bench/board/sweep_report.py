"""A sweep's stored analysis. Its conclusions rest on resampled patients, not the classic table."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.board.anova_figures import draw_figures, draw_means
from bench.board.anova_sentences import classic_sentence, summary_sentence
from bench.board.notes import FEW_PATIENTS, SYNTHETIC
from bench.board.schema import Rows
from bench.board.sweep_effects import Run, Scorer
from bench.board.sweep_reading import REPLICATE, REPORT, classic_analysis
from bench.compute.files import write_bytes, write_json
from bench.compute.spreadsheets import csv_text
from bench.spec.errors import BenchError
from bench.spec.params import Statistics
from bench.spec.phrases import counted
from bench.spec.sweep import SECONDS, Reporting
from bench.stats.anova.results import Analysis, Verdict
from bench.stats.catalogue import METRICS


def write_report(
    folder: Path, runs: Sequence[Run], scorer: Scorer, told: dict[str, Any], statistics: Statistics
) -> None:
    """Writes the runs as CSV, the report as JSON, and the figures."""
    response, failed = told["response"], sum(run.outcome.failed for run in runs)
    if failed == len(runs):
        raise BenchError(
            f"{told['name']}: all {failed:,} runs diverged. Lower the solver's `rate`, or look for "
            "extreme values in the features."
        )
    table = _table(runs, scorer, [told["metric"], "macro_f1", "macro_auroc", response])
    write_bytes(folder / "runs.csv", csv_text(table, list(table[0])).encode())
    report: dict[str, Any] = {
        key: told[key] for key in ("name", "factors", *Reporting.model_fields)
    } | {
        "lower_is_better": response == SECONDS or METRICS[response].lower_is_better,
        "level": statistics.level,
        "failed": failed,
        "runs": table,
    }
    notes = _notes(runs, scorer, told, failed)
    classic = _classic(report, notes)
    if response == SECONDS:  # patients have no part in it, and each run is timed alone
        summary = classic_sentence(classic) if classic else "The times could not be analysed."
        report |= {"summary": summary, "effects": [], "levels": []}
    else:
        effects, levels = scorer.effects(runs, response, statistics, told["interactions"])
        report |= {
            "summary": _summary(effects, levels, report),
            "effects": effects,
            "levels": levels,
        }
    for old in folder.glob("figures/*"):
        old.unlink()
    caption = f"marginal mean and {100 * statistics.level:g}% patient interval"
    if classic:
        draw_figures(classic, folder / "figures", report["levels"] or None, caption)
    elif report["levels"]:
        label = f"{response}: {caption}"
        draw_means(report["levels"], label, report["lower_is_better"], folder / "figures")
    write_json(folder / REPORT, report | {"has_classic": bool(classic), "notes": notes})


def _classic(report: dict[str, Any], notes: list[str]) -> Analysis | None:
    """Where the logit cannot be taken, the report goes on without it."""
    try:
        return classic_analysis(report)
    except BenchError as error:
        if report["logit"]:
            report["logit"] = False
            if plain := _classic(report, notes):
                notes.append(f"The classic table is of the untransformed scores: {error}")
            return plain
        left = " of the runs that did not fail" * bool(report["failed"])
        notes.append(f"There is no classic table{left}: {error}")
        return None


def _table(runs: Sequence[Run], scorer: Scorer, responses: list[str]) -> Rows:
    metrics = [name for name in dict.fromkeys(responses) if name != SECONDS]
    return [
        {"run": number, **run.levels, REPLICATE: run.replicate}
        | {"status": "failed" if run.outcome.failed else "done"}
        | {metric: scorer.score(run, metric) for metric in metrics}
        | {SECONDS: round(run.outcome.seconds, 6)}
        for number, run in enumerate(runs, 1)
    ]


def _summary(effects: Rows, levels: Rows, report: dict[str, Any]) -> str:
    rule = f"resampling patients gives p < {1 - report['level']:.3g}"
    if len(effects) > 1:
        rule += f" after Holm's adjustment for {len(effects)} tests"
    verdicts = [
        Verdict(factor, row["matters"], row["best"], tuple(row["tied"]), partner or None)
        for row in effects
        for factor, _, partner in [row["factor"].partition(":")]
    ]
    sentence = summary_sentence(report["response"], verdicts, rule, report["lower_is_better"])
    if not report["failed"]:
        return sentence
    most = max(levels, key=lambda row: row["failed"])
    where = f"{most['failed']:,} of them at {most['factor']} = {most['level']}"
    return f"{sentence} {counted(report['failed'], 'run')} diverged, {where}."


def _notes(runs: Sequence[Run], scorer: Scorer, told: dict[str, Any], failed: int) -> list[str]:
    patients = scorer.components_in(runs)
    notes = [
        f"{counted(len(runs), 'run')}, scored on inner validation folds that hold "
        f"{counted(patients, 'independent patient')}; {failed:,} failed."
    ]
    if failed:
        notes.append(
            "A run that diverged counts as the worst run of its replicate when patients are "
            "resampled, and is left out of the classic table."
        )
    if told["holdout"] == "site":
        notes.append("Intervals resample patients, not sites.")
    if patients < FEW_PATIENTS:
        notes.append(f"With under {FEW_PATIENTS} patients, intervals run narrow.")
    if len({run.replicate for run in runs}) == 1:
        notes.append("One replicate cannot show the noise of refitting, so p-values run small.")
    if told["response"] != SECONDS:
        notes.append("Runs train in batches, so `seconds` is a share of a batch's time.")
    return notes + [SYNTHETIC] * told["synthetic"]
