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
from bench.api.result import Result, result_of
from bench.board.entrants import StoredCandidate
from bench.cohort.manifest import scored_samples
from bench.evaluation import results
from bench.spec.errors import BenchError, SettingsError
from bench.spec.params import Params, Statistics
from bench.spec.phrases import first_few
from bench.spec.protocol import Holdout, Protocol
from bench.spec.settings_file import check_settings
from bench.splits.audit import audit, require_pass, split_hash
from bench.splits.confounding import site_checks
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits
from bench.splits.site_drawing import draw_site_splits
from bench.stats.arrays import Floats
from bench.workspace.stages.splits import Audited

if TYPE_CHECKING:
    from bench.heads.learner import Learner

_CALLER = "bench.evaluate"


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
    columns.refuse_sorted_classes(labels, cohort)
    [names] = columns.class_names({"labels": read["labels"]}, cohort.classes, several=True)
    ids = read["samples"] or columns.row_numbers(len(names))
    manifest = columns.manifest_of(cohort, names, read["groups"], ids, read["sites"])
    audited = _audited(manifest, params)
    learners = {name: learner_for(name, each, cohort) for name, each in candidates.items()}
    for name, learner in learners.items():
        if learner.candidate.pooling.learned and max(map(len, bags[name])) == 1:
            raise SettingsError(
                f"{name}: the pooling {learner.candidate.pooling.name} needs tiles, and each "
                "sample has one vector. Give bags of [tiles, width]."
            )
    with TemporaryDirectory() as scratch:
        stored = []
        for at, (name, learner) in enumerate(learners.items()):
            by_sample = dict(zip(ids, bags[name], strict=True))
            stored.append(_evaluated(learner, by_sample, audited, params, Path(scratch, str(at))))
        return result_of(stored, audited, params, ids, Path(scratch, "board.duckdb"))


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
    learner: "Learner",
    bags: dict[str, Floats],
    audited: Audited,
    params: Params,
    folder: Path,
) -> StoredCandidate:
    from bench.evaluation.candidate import complexity_of, evaluate_candidate

    name = learner.candidate.name
    if copies := _copies(audited.manifest, bags):
        warnings.warn(
            f"{name}: {first_few(copies)} repeat the features of another group, which may leak. "
            "Give true copies one group.",
            stacklevel=3,
        )
    evaluation = evaluate_candidate(
        learner,
        lambda samples: [bags[each] for each in samples],
        audited.manifest,
        audited.splits,
        params.cohort.main_metric,
        params.protocol.seed,
    )
    index = pl.DataFrame([bag.shape for bag in bags.values()], ["tiles", "width"], orient="row")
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


def _copies(manifest: pl.DataFrame, bags: dict[str, Floats]) -> list[str]:
    keys = pl.Series([hashlib.sha256(bags[each].data).hexdigest() for each in manifest["sample"]])
    shared = pl.col("component").n_unique().over("key") > 1
    return manifest.with_columns(key=keys).filter(shared)["sample"].to_list()
