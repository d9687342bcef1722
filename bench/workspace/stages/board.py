"""The board stage."""

from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from bench.board.building import build_tables, headline_metrics, write_board
from bench.board.entrants import Entrant, StoredCandidate
from bench.board.resampling import Resampler
from bench.compute.files import digest, read_json, write_json
from bench.compute.frames import write_frame
from bench.evaluation.results import Results
from bench.features.store import FeatureStore
from bench.spec.errors import BenchError
from bench.spec.params import Cohort, Params
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.rollback import accept_killed
from bench.workspace.stages.splits import Audited, load_audited


def run(workspace: Workspace) -> None:
    told = read_json(workspace.stage_settings("board"))
    params, registry = Params.model_validate(told["params"]), Registry.load(workspace)
    audited = load_audited(workspace)
    candidates = _current_results(workspace, registry, audited.split_hash)
    resampler = Resampler(audited.samples, params.statistics, workspace.replicates, told["method"])
    tables, procedures = build_tables(candidates, resampler, params)
    facts = _facts(params, audited) | {
        "purged": len(registry.purged),
        "sources": read_json(workspace.sources),
    }
    _write_procedures(workspace, procedures)
    write_json(workspace.metrics, headline_metrics(tables, facts))
    write_board(workspace.board, tables, facts)
    accept_killed(workspace)


def _current_results(
    workspace: Workspace, registry: Registry, split_hash: str
) -> list[StoredCandidate]:
    """Refuses to put results from other labels, splits, features or settings on one board."""
    fingerprint = cache(lambda slug: FeatureStore(workspace.features / slug).fingerprint())
    candidates, problems = [], []
    for slug, each in registry.candidates.items():
        results = Results(workspace.predictions / slug)
        if (
            not results.record
            or not results.record.items()
            >= {
                "split_hash": split_hash,
                "features_hash": fingerprint(each.features),
                "settings_hash": digest(read_json(workspace.stage_settings(f"evaluate/{slug}"))),
            }.items()
        ):
            problems.append(
                f"{each.name}: its results are missing or out of date. Run `dvc repro`."
            )
        candidates.append(
            StoredCandidate(each.name, each.submitted_as, each.version, each.status, results)
        )
    if problems:
        raise BenchError.listing(problems)
    return candidates


def _facts(params: Params, audited: Audited) -> dict[str, Any]:
    cohort, samples = params.cohort, audited.samples
    return {
        "cohort": _title(cohort),
        "synthetic": cohort.synthetic,
        "classes": cohort.classes,
        "nominal": cohort.nominal,
        "main_metric": cohort.main_metric,
        "samples": len(samples),
        "patients": samples["patient"].n_unique(),
        "components": samples["component"].n_unique(),
        "protocol": params.protocol.model_dump(),
        "statistics": params.statistics.model_dump(),
        "split_hash": audited.split_hash,
        "audit_warnings": [check.check for check in audited.checks if check.status == "warn"],
    }


def _title(cohort: Cohort) -> str:
    return "synthetic demo" if cohort.synthetic else cohort.recipe or Path(str(cohort.table)).name


def _write_procedures(workspace: Workspace, procedures: list[Entrant]) -> None:
    predictions = [each.predictions.with_columns(name=pl.lit(each.name)) for each in procedures]
    selections = [
        each.choices.select("repeat", "fold", procedure=pl.lit(each.name), name="choice")
        for each in procedures
    ]
    workspace.selections.parent.mkdir(exist_ok=True)
    for file, tables in (
        (workspace.procedure_predictions, predictions),
        (workspace.selections, selections),
    ):
        if tables:
            write_frame(file, pl.concat(tables))
        else:
            file.unlink(missing_ok=True)
