from pathlib import Path

import duckdb
import pytest

from bench.board.query import parquet, run_query
from bench.spec import limits
from bench.spec.errors import SettingsError

TABLE, BOARD = Path("manifest.parquet"), Path("board.duckdb")
OVERWRITE = "COPY (SELECT 1) TO '{}' (USE_TMP_FILE false)"
IN_WITH = f"WITH c AS ({OVERWRITE}) FROM c"
AS_TEXT = IN_WITH.format(TABLE).replace("'", "''")
WRITING = [
    "COPY manifest TO 'out.csv'",
    OVERWRITE.format(TABLE),
    IN_WITH.format(TABLE),
    IN_WITH.format(BOARD),
    f"SELECT * FROM ({IN_WITH.format(TABLE)})",
    f"DESCRIBE {IN_WITH.format(TABLE)}",
    f"SUMMARIZE {IN_WITH.format(TABLE)}",
    f"EXPLAIN ANALYZE {OVERWRITE.format(TABLE)}",
    f"FROM query('{AS_TEXT}')",
    f"FROM system.main.\"QUERY\"('{AS_TEXT}')",
    f"FROM json_execute_serialized_sql(json_serialize_sql('{AS_TEXT}'))",
    f"FROM histogram('({AS_TEXT})', a)",
    "WITH c AS (INSERT INTO board.entries VALUES (2) RETURNING *) FROM c",
    "ATTACH 'new.duckdb'",
    "EXPORT DATABASE 'out'",
    "INSTALL 'absent.duckdb_extension'",
    "LOAD 'absent.duckdb_extension'",
    "SET enable_external_access = true",
    "PRAGMA profiling_output = 'out.json'",
    "CALL checkpoint()",
    "FROM enable_logging(storage = 'file', storage_path = 'logs')",
    "CREATE TABLE t AS FROM manifest",
    f"SELECT 1; {OVERWRITE.format(TABLE)}",
]


@pytest.fixture
def ask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect(BOARD) as board:
        board.execute(f"CREATE TABLE entries AS SELECT [1, 2] AS a; COPY entries TO '{TABLE}'")
    return lambda sql: run_query(sql, {"manifest": f"FROM {parquet(TABLE)}"}, [TABLE], BOARD).rows


def test_no_statement_makes_or_changes_a_file(ask, tmp_path):
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for sql in WRITING:
        with pytest.raises(SettingsError, match="only reads"):
            ask(sql)
        assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before, sql


def test_ordinary_queries_work(ask):
    assert ask("SELECT sum(x) AS n FROM manifest, UNNEST(a) AS t(x);") == [{"n": 3}]
    assert ask("DESCRIBE manifest")[0]["column_name"] == "a"
    counting = "WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 2) FROM r"
    assert ask(counting) == [{"n": 1}, {"n": 2}]
    assert ask("SELECT 'COPY_NODE' AS type FROM range(1)") == [{"type": "COPY_NODE"}]


def test_an_endless_answer_is_refused(ask, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_ROWS", 100)
    with pytest.raises(SettingsError, match="over 100 rows"):
        ask("FROM range(1_000_000_000_000)")
