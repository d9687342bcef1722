"""Comparisons, robustness and explanations of rows that are on the board."""

from itertools import chain, combinations
from pathlib import Path

import polars as pl

from bench.board.consistency import cluster_means, focus_consistency
from bench.board.differences import compare, perturbation_effects
from bench.board.schema import Rows
from bench.cohort.kinds import has_slides
from bench.cohort.manifest import focus_samples, scored_samples
from bench.compute.frames import read_frame
from bench.evaluation.results import FOCUS
from bench.images.perturbations import NOT_FOR_SLIDES
from bench.spec.errors import BenchError, SettingsError
from bench.spec.params import Cohort
from bench.spec.procedures import PROCEDURES
from bench.splits.gate import unseen_folds
from bench.stats.catalogue import checked_metrics
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registration, Registry
from bench.workspace.rollback import register_and_run, sole_writer
from bench.workspace.runs import Run
from bench.workspace.standings import Standings


def comparisons(workspace: Workspace, names: list[str], metrics: list[str], weight: str) -> Rows:
    """Every pair of `names`, or with none the family declared in params.yaml."""
    params = workspace.params()
    metrics = _checked(metrics, params.cohort)
    pairs = list(combinations(dict.fromkeys(names), 2)) if names else params.statistics.comparisons
    if not pairs:
        raise SettingsError(
            "Give two or more different names, or list pairs under statistics.comparisons in "
            "params.yaml, as in [[a, b], [a, c]]."
        )
    standings = Standings(workspace)
    predictions = {name: standings.predictions(name) for name in dict.fromkeys(chain(*pairs))}
    return compare(predictions, pairs, metrics, standings.resampler, weight)


def perturbations(workspace: Workspace, name: str, metrics: list[str]) -> Rows:
    metrics = _checked(metrics, workspace.params().cohort)
    if workspace.manifest.exists() and has_slides(scored_samples(read_frame(workspace.manifest))):
        raise SettingsError(NOT_FOR_SLIDES)
    if name in PROCEDURES:
        _request(workspace, "robustness", [])  # its choices must be up to date first
        slugs = Standings(workspace).sources(name)
    else:
        slugs = [Registry.load(workspace).find(name)]
    _request(workspace, "robustness", slugs)
    standings = Standings(workspace)
    return perturbation_rows(workspace, standings, name, standings.predictions(name), metrics)


def perturbation_rows(
    workspace: Workspace,
    standings: Standings,
    name: str,
    original: pl.DataFrame,
    metrics: list[str],
) -> Rows:
    perturbed = standings.gathered(name, lambda slug: read_frame(workspace.robustness_file(slug)))
    return perturbation_effects(original, perturbed, metrics, standings.resampler)


def focus(workspace: Workspace, name: str) -> Rows:
    standings = Standings(workspace)
    manifest = standings.audited.manifest
    if unseen_folds(manifest, standings.audited.splits, focus_samples(manifest)).is_empty():
        return []
    files = {slug: workspace.predictions / slug / FOCUS for slug in standings.sources(name)}
    if lacking := [standings.registry.candidates[s].name for s in files if not files[s].exists()]:
        raise BenchError(
            f"{', '.join(lacking)} cannot score the focus pairs without features for each of their "
            "images, the `view` ones too. Add those files, and run `dvc repro`."
        )
    return focus_rows(standings, name)


def focus_rows(standings: Standings, name: str) -> Rows:
    predictions = standings.gathered(name, lambda slug: standings.runs[slug].results.read(FOCUS))
    params, ordered = standings.params, not standings.params.cohort.nominal
    return focus_consistency(predictions, standings.audited.manifest, params.statistics, ordered)


def explanation(workspace: Workspace, name: str) -> tuple[Rows, Path]:
    """The measurements, and the folder of maps."""
    if name in PROCEDURES:
        raise SettingsError(
            f"The {name} is another model in each fold, so no one map explains it. "
            f"Name a candidate; `bench show {name}` lists its choices."
        )
    registry = Registry.load(workspace)
    slug = registry.find(name)
    if "features" in registry.candidates[slug].definition["encoder"]:
        from bench.workspace.stages.explain import mappable

        _request(workspace, "explain", [])  # whether it can be mapped depends on its features
        mappable(Run(workspace, slug), scored_samples(read_frame(workspace.manifest)))
    _request(workspace, "explain", [slug])
    params, table = workspace.params(), read_frame(workspace.explained_samples(slug))
    measures = [column for column, kind in table.schema.items() if kind == pl.Float64]
    if params.cohort.nominal:
        measures = [each for each in measures if each != "score_change_without_dab"]
    return cluster_means(table, measures, params.statistics), workspace.explanations / slug


def _checked(metrics: list[str], cohort: Cohort) -> list[str]:
    return checked_metrics(metrics, cohort.nominal) or [cohort.main_metric]


def _request(workspace: Workspace, analysis: str, slugs: list[str]) -> None:
    """Makes the analysis a stage of these candidates, and brings it up to date."""
    with sole_writer(workspace):
        registry = Registry.load(workspace)
        for each in map(registry.candidates.__getitem__, slugs):
            _refuse_unsuited(each, analysis)
            each.analyses = sorted({*each.analyses, analysis})
        register_and_run(workspace, registry, "board", *(f"{analysis}@{slug}" for slug in slugs))


def _refuse_unsuited(candidate: Registration, analysis: str) -> None:
    imported = "features" in candidate.definition["encoder"]
    if imported and analysis == "robustness":
        raise SettingsError(
            f'"{candidate.name}" has imported features, so its images cannot be perturbed. '
            "Submit it with an encoder. `--section focus` needs none."
        )
    if not imported and analysis == "explain" and candidate.definition["view"]["name"] == "whole":
        raise SettingsError(
            f'"{candidate.name}" sees the whole image, so it has no tiles to map. '
            "Name a candidate with `view: tiles`."
        )
