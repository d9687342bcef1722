"""The board stage."""

from pathlib import Path
from typing import Any

import polars as pl

from bench.board.building import build_tables, headline_metrics, write_board
from bench.board.entrants import Entrant
from bench.board.reading import Board
from bench.cohort.relations import relation_keys
from bench.compute.files import read_json, write_bytes, write_json
from bench.evaluation.results import write_traced
from bench.features.contamination import trained_on
from bench.report.public_board import PublicBoard
from bench.report.summary import plot_data, readme
from bench.spec.params import Cohort, Params
from bench.splits.sites import site_names
from bench.workspace.feature_checks import sources_of
from bench.workspace.layout import Workspace
from bench.workspace.rollback import accept_killed
from bench.workspace.stages.splits import Audited
from bench.workspace.standings import Standings


def run(workspace: Workspace) -> None:
    standings = Standings(workspace)
    tables, procedures = build_tables(standings.candidates, standings.resampler, standings.params)
    facts = _facts(standings.params, standings.audited, read_json(workspace.audit)) | {
        "sweeps": len(standings.registry.sweeps) + len(standings.registry.withdrawn_sweeps),
        "contaminated": _contaminated(standings),
        "purged": len(standings.registry.purged),
        "sources": read_json(workspace.sources),
    }
    workspace.selections.parent.mkdir(exist_ok=True)
    if not procedures:
        workspace.selections.unlink(missing_ok=True)
        workspace.procedure_predictions.unlink(missing_ok=True)
    for file, table in procedure_tables(workspace, procedures).items():
        write_traced(file, table, procedures[0].provenance)
    write_json(workspace.metrics, headline_metrics(tables, facts))
    write_board(workspace.board, tables, facts)
    for file, text in summaries(workspace, Board(workspace.board), standings, procedures).items():
        write_bytes(file, text.encode())
    accept_killed(workspace)


def summaries(
    workspace: Workspace, board: Board, standings: Standings, procedures: list[Entrant]
) -> dict[Path, str]:
    """The README and the data of `dvc plots`."""
    public = PublicBoard(board, standings.params.cohort)
    plots = plot_data(public, {each.name: each.predictions for each in procedures})
    files = {file: plots[name] for name, file in workspace.plot_files.items()}
    return files | {workspace.readme: readme(public)}


def procedure_tables(workspace: Workspace, procedures: list[Entrant]) -> dict[Path, pl.DataFrame]:
    if not procedures:
        return {}
    columns = procedures[0].predictions.columns
    return {
        workspace.procedure_predictions: pl.concat(
            each.predictions.select(columns).with_columns(name=pl.lit(each.name))
            for each in procedures
        ),
        workspace.selections: pl.concat(
            each.members.with_columns(procedure=pl.lit(each.name)) for each in procedures
        ),
    }


def _facts(params: Params, audited: Audited, audit: dict[str, Any]) -> dict[str, Any]:
    cohort, samples = params.cohort, audited.tested
    # Sites set their own folds, so what ran may not be what params.yaml asks for.
    repeats, outer, _ = audited.splits.roles.shape
    ran = {"repeats": repeats, "outer_folds": outer, "inner_folds": audited.splits.inner_folds}
    return {
        "cohort": _title(cohort),
        "synthetic": cohort.synthetic,
        "caveat": cohort.caveat,
        "classes": cohort.classes,
        "nominal": cohort.nominal,
        "main_metric": cohort.main_metric,
        "samples": len(samples),
        "patients": len(set(relation_keys(samples, "patient"))),
        "components": samples["component"].n_unique(),
        "protocol": params.protocol.model_dump() | ran,
        "sites": site_names(samples).drop_nulls().n_unique(),
        "statistics": params.statistics.model_dump(),
        "split_hash": audited.split_hash,
        "audit_warnings": [each["check"] for each in audit["checks"] if each["status"] == "warn"],
        "split_notes": audit["notes"],
    }


def _contaminated(standings: Standings) -> list[str]:
    """The candidates whose encoder is known to have been trained on the cohort's source."""
    sources = sources_of(standings.audited.samples, standings.params)
    return [
        standings.registry.candidates[slug].name
        for slug, run in standings.runs.items()
        if any(trained_on(run.stores()[0].record().get("encoder"), each) for each in sources)
    ]


def _title(cohort: Cohort) -> str:
    return "synthetic demo" if cohort.synthetic else cohort.recipe or Path(str(cohort.table)).name
