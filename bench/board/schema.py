"""The tables of board.duckdb. The file is derived, so a new format only needs `dvc repro`."""

FORMAT = 1

_ESTIMATE = "value DOUBLE, low DOUBLE, high DOUBLE, reason TEXT"
TABLES = {
    "about": "facts JSON",
    "entries": "name TEXT, kind TEXT, status TEXT",
    "metrics": f"name TEXT, metric TEXT, {_ESTIMATE}",
    "classes": f"name TEXT, class TEXT, metric TEXT, {_ESTIMATE}",
    "confusion": "name TEXT, label TEXT, predicted TEXT, count BIGINT",
    "folds": (
        "name TEXT, repeat BIGINT, fold BIGINT, samples BIGINT, choice TEXT, "
        "inner_score DOUBLE, test_score DOUBLE"
    ),
    "flags": "name TEXT, flag TEXT",
    "provenance": "name TEXT, key TEXT, value TEXT",
}


def sql_text(text: str) -> str:
    """A string literal. Bound parameters would make DuckDB import pandas, at half a second."""
    return "'" + text.replace("'", "''") + "'"
