"""The tables of board.duckdb. The file is derived, so a new format only needs `dvc repro`."""

from typing import Any

WEIGHTS = ("sample", "patient")

Rows = list[dict[str, Any]]

_ESTIMATE = "value DOUBLE, low DOUBLE, high DOUBLE, reason TEXT"
TABLES = {
    "about": "facts JSON",
    "entries": "name TEXT, kind TEXT, status TEXT",
    "metrics": f"name TEXT, weight TEXT, metric TEXT, {_ESTIMATE}",
    "ranks": (
        "name TEXT, weight TEXT, metric TEXT, rank BIGINT, rank_low BIGINT, rank_high BIGINT, "
        "tied_with_best BOOLEAN"
    ),
    "classes": f"name TEXT, weight TEXT, class TEXT, metric TEXT, {_ESTIMATE}",
    "confusion": "name TEXT, label TEXT, predicted TEXT, count BIGINT",
    "folds": (
        "name TEXT, repeat BIGINT, fold BIGINT, patients BIGINT, samples BIGINT, choice TEXT, "
        "inner_score DOUBLE, test_score DOUBLE, temperature DOUBLE, sites TEXT, reason TEXT"
    ),
    "sites": (
        f"name TEXT, site TEXT, patients BIGINT, samples BIGINT, metric TEXT, {_ESTIMATE}, "
        "in_gap BOOLEAN"
    ),
    "gaps": (
        "name TEXT, across TEXT, metric TEXT, gap DOUBLE, best TEXT, worst TEXT, compared BIGINT, "
        "reason TEXT"
    ),
    "calibration": (
        "name TEXT, weight TEXT, metric TEXT, raw DOUBLE, calibrated DOUBLE, difference DOUBLE, "
        "low DOUBLE, high DOUBLE"
    ),
    "spread": (
        "name TEXT, metric TEXT, across TEXT, mean DOUBLE, sd DOUBLE, min DOUBLE, max DOUBLE, "
        "count BIGINT"
    ),
    "choices": "name TEXT, choice TEXT, folds BIGINT, share DOUBLE",
    "flags": "name TEXT, flag TEXT",
    "provenance": "name TEXT, key TEXT, value TEXT",
}


def sql_text(text: str) -> str:
    """A string literal. Bound parameters would make DuckDB import pandas, at half a second."""
    return "'" + text.replace("'", "''") + "'"
