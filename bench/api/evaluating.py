"""`bench.evaluate`: the pipeline from the manifest to the board, on arrays."""

import hashlib
import warnings
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl

from bench.api import columns
from bench.api.candidates import Candidate, learner_for
from bench.api.columns import Values
from bench.api.features import bags_of, refuse_columns
from bench.api.result import Result
from bench.board.building import build_tables, write_board
from bench.board.entrants import StoredCandidate
from bench.board.reading import Board
from bench.board.resampling import Resampler
from bench.board.schema import WEIGHTS
from bench.cohort.manifest import scored_samples
from bench.evaluation import results
from bench.spec.errors import BenchError, SettingsError
from bench.spec.params import Params, Statistics
from bench.spec.protocol import Holdout, Protocol
from bench.spec.settings_file import check_settings
from bench.spec.text import first_few
from bench.splits.audit import audit, require_pass, split_hash
from bench.splits.confounding import site_checks
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits
from bench.splits.site_drawing import draw_site_splits
from bench.stats.arrays import Floats
from bench.stats.catalogue import metrics_for
from bench.workspace.methods import METHODS
from bench.workspace.stages.splits import Audited

if TYPE_CHECKING:
    from bench.heads.learner import Learner

_CALLER = "bench.evaluate"
_PREDICTIONS = ["name", "repeat", "fold", "sample", "patient", "label", "predicted", "score"]
_PREDICTIONS += ["probabilities", "calibrated", "temperature"]


def evaluate(
    features: Values | Candidate | Mapping[str, Values | Candidate],
    labels: Values,
    groups: Values,
    *,
    classes: Values,
    nominal: bool = False,
    samples: Values | None = None,
    sites: Values | None = None,
    holdout: Holdout = "patient",
    repeats: int = 3,
    outer_folds: int = 5,
    inner_folds: int = 3,
    seed: int = 0,
    replicates: int = 2000,
    level: float = 0.95,
) -> Result:
    """Nested cross-validation on audited folds that keep each group whole.

    `features` is `[samples, width]`, a bag of `[tiles, width]` for each sample, a `Candidate`, or
    several of these by name. `groups` is each sample's patient. `classes` is lowest first.
    """
    cohort = columns.cohort_of(classes, nominal, _CALLER)
    folds = {"repeats": repeats, "outer_folds": outer_folds, "inner_folds": inner_folds}
    params = Params(
        cohort=cohort,
        protocol=check_settings(folds | {"seed": seed, "holdout": holdout}, Protocol, _CALLER),
        statistics=check_settings({"replicates": replicates, "level": level}, Statistics, _CALLER),
    )
    if holdout == "site" and sites is None:
        raise SettingsError('holdout="site" needs each sample\'s site, as `sites`.')
    candidates = _named(features)
    several = isinstance(features, Mapping)
    arguments = {name: f'features["{name}"]' if several else "features" for name in candidates}
    given = {"labels": labels, "groups": groups, "samples": samples, "sites": sites}
    for name, each in candidates.items():
        refuse_columns(each.features, arguments[name], given.items())
    bags = {name: bags_of(each.features, arguments[name]) for name, each in candidates.items()}
    read: dict[str, Any] = {
        "labels": columns.required(labels, "labels"),
        "groups": columns.patients_of(groups),
        "samples": None if samples is None else columns.required(samples, "samples"),
        "sites": None if sites is None else columns.texts(sites, "sites"),
    }
    columns.require_aligned(
        {arguments[name]: each.features for name, each in candidates.items()} | given,
        {arguments[name]: each for name, each in bags.items()}
        | {key: values for key, values in read.items() if values},
    )
    [names] = columns.class_names({"labels": read["labels"]}, cohort.classes, several=True)
    manifest = columns.manifest_of(cohort, names, read["groups"], read["samples"], read["sites"])
    audited = _audited(manifest, params)
    learners = {name: learner_for(name, each, cohort) for name, each in candidates.items()}
    for name, learner in learners.items():
        if learner.candidate.pooling.learned and max(map(len, bags[name])) == 1:
            raise SettingsError(
                f"{name}: the pooling {learner.candidate.pooling.name} needs tiles, and each "
                "sample has one vector. Give bags of [tiles, width]."
            )
    with TemporaryDirectory() as scratch:
        stored = [
            _evaluated(name, learner, bags[name], audited, params, Path(scratch, str(at)))
            for at, (name, learner) in enumerate(learners.items())
        ]
        return _result(stored, audited, params, Path(scratch, "board.duckdb"))


def _named(features: Any) -> dict[str, Candidate]:
    named = features if isinstance(features, Mapping) else {"candidate": features}
    if not named:
        raise SettingsError("features: give at least one candidate.")
    return {
        str(name): each if isinstance(each, Candidate) else Candidate(each)
        for name, each in named.items()
    }


def _audited(manifest: pl.DataFrame, params: Params) -> Audited:
    """The folds that train are read back from the table that passed, as in a workspace."""
    scored, classes, protocol = scored_samples(manifest), params.cohort.classes, params.protocol
    try:
        if protocol.holdout == "site":
            drawn = draw_site_splits(manifest, classes, protocol)
        else:
            drawn = draw_splits(scored, classes, protocol)
    except BenchError as error:  # here, its settings are arguments
        problems = [
            p.removeprefix("params.yaml: ").replace("protocol.", "") for p in error.problems
        ]
        raise type(error).listing(problems) from None
    stored = manifest, drawn.to_frame(scored["sample"]), classes, protocol.scheme
    checks = audit(*stored)
    require_pass(checks)
    checks += site_checks(scored, ordered=not params.cohort.nominal)
    for check in checks:
        if check.status == "warn":
            warnings.warn(f"Audit warning, {check.check}: {check.brief}", stacklevel=3)
    splits = Splits.from_frame(stored[1], scored["sample"])
    return Audited(manifest, scored, splits, split_hash(*stored), checks)


def _evaluated(
    name: str,
    learner: "Learner",
    bags: list[Floats],
    audited: Audited,
    params: Params,
    folder: Path,
) -> StoredCandidate:
    from bench.evaluation.candidate import complexity_of, evaluate_candidate

    by_sample = {sample: bags[row] for sample, row in audited.manifest["sample", "row"].rows()}
    if copies := _copies(audited.manifest, bags):
        warnings.warn(
            f"{name}: {first_few(copies)} repeat the features of another group, which may leak. "
            "Give true copies one group.",
            stacklevel=4,
        )
    evaluation = evaluate_candidate(
        learner,
        lambda samples: [by_sample[each] for each in samples],
        audited.manifest,
        audited.splits,
        params.cohort.main_metric,
        params.protocol.seed,
    )
    index = pl.DataFrame([bag.shape for bag in bags], ["tiles", "width"], orient="row")
    record = {
        "candidate": {"encoder": {}},
        "complexity": complexity_of(learner.candidate, [index])._asdict(),
        "fits": evaluation.fits,
        "unconverged": evaluation.unconverged,
        "little_tissue": 0,
        "copies": copies,
        "overwrites": 0,
        "split_hash": audited.split_hash,
    }
    tables = {
        results.PREDICTIONS: evaluation.predictions,
        results.INNER_PREDICTIONS: evaluation.inner_predictions,
        results.INNER_SCORES: evaluation.inner_scores,
    }
    results.Results(folder).write(tables, record)
    return StoredCandidate(name, name, 1, "active", results.Results(folder))


def _copies(manifest: pl.DataFrame, bags: list[Floats]) -> list[str]:
    keys = pl.Series([hashlib.sha256(bags[row].data).hexdigest() for row in manifest["row"]])
    shared = pl.col("component").n_unique().over("key") > 1
    return manifest.with_columns(key=keys).filter(shared)["sample"].to_list()


def _result(stored: list[StoredCandidate], audited: Audited, params: Params, file: Path) -> Result:
    resampler = Resampler(audited.tested, params.statistics, None, METHODS["board"])
    tables, procedures = build_tables(stored, resampler, params)
    write_board(file, tables, {"nominal": params.cohort.nominal})
    board, rows = Board(file), audited.manifest.select("sample", "row")
    predictions = {each.name: each.predictions for each in procedures}
    predictions |= {each.name: each.results.predictions for each in stored}

    def stacked(tables: dict[str, pl.DataFrame], key: str, kept: list[str]) -> pl.DataFrame:
        return pl.concat(
            table.with_columns(pl.lit(name).alias(key)).select(kept)
            for name, table in tables.items()
        )

    def with_rows(table: pl.DataFrame) -> pl.DataFrame:
        return table.join(rows, "sample", maintain_order="left")

    in_order = {name: with_rows(each).sort("repeat", "row") for name, each in predictions.items()}
    return Result(
        stacked(in_order, "name", [*_PREDICTIONS, "row"]),
        stacked(
            {each.name: each.results.inner_scores for each in stored},
            "name",
            ["name", "repeat", "fold", "settings", "score", "macro_f1", "chosen"],
        ),
        stacked(
            {each.name: each.members for each in procedures},
            "procedure",
            ["procedure", "repeat", "fold", "name", "weight"],
        ),
        with_rows(audited.splits.to_frame(audited.samples["sample"])),
        pl.DataFrame([check._asdict() for check in audited.checks]),
        params.cohort,
        {
            (metric, weight): board.leaderboard(metric, weight)
            for metric in metrics_for(params.cohort.nominal)
            for weight in WEIGHTS
        },
    )
