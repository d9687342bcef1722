"""Opens board.duckdb, unless it is damaged or of another format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from bench.compute.formats import FORMAT_KEY, FORMATS, damaged, unstamped
from bench.spec.errors import BenchError


def open_board(path: Path) -> tuple[duckdb.DuckDBPyConnection, dict[str, Any]]:
    """With its facts."""
    if not path.exists():
        raise BenchError("There is no board yet. Run `dvc repro`; in a clone, `dvc pull`.")
    database, stored = _connect(path)
    facts = unstamped("board", stored, path)
    if stored.get(FORMAT_KEY) != FORMATS["board"]:
        raise BenchError(f"{path} is from an earlier Foldwise. Run `dvc repro` to build it again.")
    return database, facts


def check_board(path: Path) -> None:
    """Reads every value, since DuckDB checks a block only as it reads it."""
    database, stored = _connect(path)
    with database, damage_reported(path):
        unstamped("board", stored, path)
        for (table,) in database.execute("SHOW TABLES").fetchall():
            database.execute(f"SELECT max(hash(COLUMNS(*))) FROM {table}").fetchall()


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, duckdb.SerializationException, duckdb.FatalException):
        raise damaged(path) from None


def _connect(path: Path) -> tuple[duckdb.DuckDBPyConnection, dict[str, Any]]:
    try:
        database = duckdb.connect(path, read_only=True)
        [(facts,)] = database.execute("FROM about").fetchall()
    except (duckdb.Error, ValueError) as error:
        if "Could not set lock" in str(error):
            raise BenchError(f"Another program has {path} open for writing. Close it.") from None
        raise damaged(path) from None
    return database, json.loads(facts)
