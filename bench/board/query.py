"""Read-only SQL over stored tables."""

from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from bench.board.schema import sql_text
from bench.spec.errors import SettingsError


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
                raise SettingsError("A query only reads. Give one SELECT statement.")
            result = database.execute(statements[0])
            columns = _distinct([column[0] for column in result.description])
            return Answer(
                columns, [dict(zip(columns, row, strict=True)) for row in result.fetchall()]
            )
        except duckdb.Error as error:
            ready = ", ".join(views) or "none"
            raise SettingsError(
                f"{error}\nViews that are ready: {ready}. `dvc repro` makes the others."
            ) from None


def _distinct(names: list[str]) -> list[str]:
    """A join can repeat a column's name, and a row is a mapping."""
    distinct: list[str] = []
    for name in names:
        while name in distinct:
            name += "_1"
        distinct.append(name)
    return distinct
