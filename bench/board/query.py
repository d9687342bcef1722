"""Read-only SQL over stored tables."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from bench.board.schema import sql_text
from bench.spec import limits
from bench.spec.errors import SettingsError

_ONLY_READS = "A query only reads. Give one SELECT statement."
_READING_NODES = ("SELECT_NODE", "SET_OPERATION_NODE", "CTE_NODE", "RECURSIVE_CTE_NODE")
# Others run SQL that is given as text, or change the database.
_TABLE_FUNCTIONS = ("unnest", "range", "generate_series", "json_each", "json_tree")


class Answer(NamedTuple):
    columns: list[str]
    rows: list[dict[str, Any]]


def parquet(*paths: Path) -> str:
    return f"read_parquet([{', '.join(sql_text(path.as_posix()) for path in paths)}])"


def run_query(sql: str, views: dict[str, str], files: list[Path], board: Path | None) -> Answer:
    """`sql` may read `views`, `files` and the tables of `board`, and nothing else."""
    options = {"autoinstall_known_extensions": "false", "python_enable_replacements": "false"}
    with duckdb.connect(config={**options, "temp_directory": ""}) as database:
        if board:
            database.execute(f"ATTACH {sql_text(board.as_posix())} AS board (READ_ONLY)")
        for name, definition in views.items():
            database.execute(f"CREATE VIEW {name} AS {definition}")
        allowed = ", ".join(sql_text(file.as_posix()) for file in files)
        database.execute(
            f"SET allowed_paths = [{allowed}]; SET enable_external_access = false; "
            "SET lock_configuration = true"
        )
        try:
            statements = database.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise SettingsError(_ONLY_READS)
            _check_parts(database, sql)
            result = database.execute(statements[0])
            columns = _distinct([column[0] for column in result.description])
            rows = result.fetchmany(limits.QUERY_ROWS + 1)
        except duckdb.Error as error:
            ready = ", ".join(views) or "none"
            raise SettingsError(
                f"{error}\nViews that are ready: {ready}. `dvc repro` makes the others."
            ) from None
    if len(rows) > limits.QUERY_ROWS:
        raise SettingsError(f"The answer has over {limits.QUERY_ROWS:,} rows. Add WHERE or LIMIT.")
    return Answer(columns, [dict(zip(columns, row, strict=True)) for row in rows])


def _check_parts(database: duckdb.DuckDBPyConnection, sql: str) -> None:
    """A SELECT can hold a COPY in its WITH, and DuckDB may write any file that it may read."""

    def check(part: dict[str, Any]) -> dict[str, Any]:
        kind = str(part.get("type"))
        if part.get("error") is True or (kind.endswith("_NODE") and kind not in _READING_NODES):
            raise SettingsError(_ONLY_READS)
        if kind == "TABLE_FUNCTION" and part["function"]["function_name"] not in _TABLE_FUNCTIONS:
            raise SettingsError(
                f"A query only reads the views, and {part['function']['function_name']}() is not "
                f"one of the table functions that it may use: {', '.join(_TABLE_FUNCTIONS)}."
            )
        return {"function_name": part.get("function_name")}

    [(tree,)] = database.execute(f"SELECT json_serialize_sql({sql_text(sql)})").fetchall()
    try:
        json.loads(tree, object_hook=check)
    except RecursionError:
        raise SettingsError("The query is nested too deeply. Write it in fewer levels.") from None


def _distinct(names: list[str]) -> list[str]:
    """A join can repeat a column's name, and a row is a mapping."""
    distinct: list[str] = []
    for name in names:
        while name in distinct:
            name += "_1"
        distinct.append(name)
    return distinct
