"""Runs the procedures and the statistics, and writes the board."""

import json
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from bench.board.ensembles import FoldEnsembles
from bench.board.entrants import Entrant, StoredCandidate, fixed_entrant, selector_entrant
from bench.board.ranking import Ranking
from bench.board.resampling import Resampler
from bench.board.schema import TABLES, Rows, sql_text
from bench.board.summaries import Summaries
from bench.compute.blas import one_blas_thread
from bench.compute.files import replacing
from bench.compute.formats import stamped
from bench.compute.progress import track
from bench.spec.params import Params
from bench.spec.procedures import PROCEDURES


def build_tables(
    candidates: list[StoredCandidate], resampler: Resampler, params: Params
) -> tuple[dict[str, Rows], list[Entrant]]:
    """The board's tables, and the procedures' own predictions and choices."""
    with one_blas_thread():  # which also keeps the rounding the same on any number of cores
        return _tables(candidates, resampler, params)


def _tables(
    candidates: list[StoredCandidate], resampler: Resampler, params: Params
) -> tuple[dict[str, Rows], list[Entrant]]:
    procedures = []
    if candidates:
        ensemble = FoldEnsembles(candidates, params.cohort).entrant()
        procedures = [selector_entrant(candidates), ensemble]
    entrants = [*procedures, *map(fixed_entrant, candidates)]
    statuses = {candidate.name: candidate.status for candidate in candidates}
    tables: dict[str, Rows] = {table: [] for table in TABLES if table != "about"}
    summaries, ranking = Summaries(resampler, params), Ranking(resampler, params)
    for entrant in track(entrants, len(entrants), "Resampling patients"):
        status = statuses.get(entrant.name, "active")
        tables["entries"].append({"name": entrant.name, "kind": entrant.kind, "status": status})
        scores = resampler.by_weight(entrant.name, entrant.predictions)
        own = summaries.of(entrant, scores)
        if entrant.kind == "procedure":
            own["choices"] = _members(entrant)
        else:
            ranking.add(entrant.name, scores)
        for table, rows in own.items():
            tables[table] += rows
    tables["ranks"] = ranking.rows()
    resampler.memory.forget_unused()
    return tables, procedures


def _members(procedure: Entrant) -> Rows:
    """In how many folds it used each candidate, and that one's share of all the weight."""
    share = (pl.col("weight").sum() / len(procedure.choices)).round(12)
    used = procedure.members.group_by(choice="name").agg(folds=pl.len(), share=share)
    used = used.sort("share", "choice", descending=[True, False])
    return [{"name": procedure.name} | row for row in used.to_dicts()]


def write_board(path: Path, tables: dict[str, Rows], facts: dict[str, Any]) -> None:
    """Built aside and renamed, since a DuckDB writer locks out readers."""
    tables = tables | {"about": [{"facts": stamped("board", facts)}]}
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
        board.execute("CHECKPOINT")  # closing would do it too, but say nothing of a full disk


def headline_metrics(tables: dict[str, Rows], facts: dict[str, Any]) -> dict[str, Any]:
    """For `dvc metrics show`, which gives each number a column: each procedure's main metric."""
    metric = facts["main_metric"]
    cohort = "synthetic_cohort" if facts["synthetic"] else "cohort"
    headline = {cohort: {"patients": facts["patients"]}}
    for row in tables["metrics"]:
        if row["name"] in PROCEDURES and (row["weight"], row["metric"]) == ("sample", metric):
            headline[row["name"]] = {metric: row["value"], "low": row["low"], "high": row["high"]}
    return headline
