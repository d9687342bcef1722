"""Runs the procedures and the statistics, and writes the board."""

import json
from pathlib import Path
from typing import Any

import duckdb

from bench.board.entrants import Entrant, StoredCandidate, fixed_entrant, selector_entrant
from bench.board.resampling import Resampler
from bench.board.schema import FORMAT, TABLES, Rows, sql_text
from bench.board.site_scores import SiteScorer
from bench.board.summaries import summarise
from bench.compute.files import replacing
from bench.compute.progress import track
from bench.spec.params import Params
from bench.spec.procedures import SELECTOR


def build_tables(
    candidates: list[StoredCandidate], resampler: Resampler, params: Params
) -> tuple[dict[str, Rows], list[Entrant]]:
    """The board's tables, and the procedures' own predictions and choices."""
    procedures = [selector_entrant(candidates)] if candidates else []
    entrants = [*procedures, *map(fixed_entrant, candidates)]
    statuses = {candidate.name: candidate.status for candidate in candidates}
    tables: dict[str, Rows] = {table: [] for table in TABLES if table != "about"}
    sites = SiteScorer(resampler.samples, params)
    for entrant in track(entrants, len(entrants), "Resampling patients"):
        status = statuses.get(entrant.name, "active")
        tables["entries"].append({"name": entrant.name, "kind": entrant.kind, "status": status})
        for table, rows in summarise(entrant, resampler, sites, params).items():
            tables[table] += rows
    resampler.forget_unused()
    return tables, procedures


def write_board(path: Path, tables: dict[str, Rows], facts: dict[str, Any]) -> None:
    """Built aside and renamed, since a DuckDB writer locks out readers."""
    tables = tables | {"about": [{"facts": facts | {"format": FORMAT}}]}
    options = {"storage_compatibility_version": "v1.0.0", "default_block_size": "16384"}
    with replacing(path) as scratch, duckdb.connect(scratch, config={**options}) as board:
        board.execute("BEGIN")
        for table, columns in TABLES.items():
            structure = json.dumps([dict(column.split() for column in columns.split(", "))])
            rows = json.dumps(tables[table], allow_nan=False)
            board.execute(
                f"CREATE TABLE {table} AS SELECT row.* FROM "
                f"(SELECT unnest(from_json({sql_text(rows)}, {sql_text(structure)})) AS row)"
            )
        board.execute("COMMIT")


def headline_metrics(tables: dict[str, Rows], facts: dict[str, Any]) -> dict[str, Any]:
    """For `dvc metrics show`, which gives each number a column: the selector's main metric."""
    metric = facts["main_metric"]
    cohort = "synthetic_cohort" if facts["synthetic"] else "cohort"
    headline = {cohort: {"patients": facts["patients"]}}
    for row in tables["metrics"]:
        if (row["name"], row["weight"], row["metric"]) == (SELECTOR, "sample", metric):
            headline[SELECTOR] = {metric: row["value"], "low": row["low"], "high": row["high"]}
    return headline
