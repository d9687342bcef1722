"""Reads a sweep's report."""

from pathlib import Path
from typing import Any

from bench.compute.files import read_json
from bench.stats.anova.results import Analysis, Options

REPORT, REPLICATE = "report.json", "replicate"


def read_report(folder: Path) -> dict[str, Any]:
    return read_json(folder / REPORT)


def classic_analysis(report: dict[str, Any]) -> Analysis:
    """Of the runs that did not fail. A replicate's runs share their fold, so it is a block."""
    from bench.stats.anova.analysis import analyse

    done = [run for run in report["runs"] if run["status"] == "done"]
    block = REPLICATE if len({run[REPLICATE] for run in done}) > 1 else None
    columns = {
        key: [str(run[key]) for run in done] for key in filter(None, [*report["factors"], block])
    }
    asked = ("response", "interactions", "logit", "lower_is_better", "drop_outliers", "level")
    options = Options(block=block, **{key: report[key] for key in asked})
    values = [run[options.response] for run in done]
    return analyse(columns, values, options, [run["run"] for run in done])
