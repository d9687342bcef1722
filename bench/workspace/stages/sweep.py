"""The sweep stage: the runs, their analysis, and the candidate that carries the question on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bench.board.sweep_effects import Run, Scorer
from bench.board.sweep_report import write_report
from bench.compute.files import digest, read_json, write_bytes
from bench.compute.progress import say
from bench.evaluation.sweep_runs import Job, RunLog, replicate_folds
from bench.features.store import FeatureStore
from bench.spec.candidate import Candidate
from bench.spec.params import Statistics
from bench.spec.phrases import counted
from bench.spec.settings_file import to_yaml
from bench.spec.sweep import SECONDS
from bench.workspace.layout import Workspace
from bench.workspace.runs import bags_from, learner_of
from bench.workspace.stages.splits import Audited, load_audited

if TYPE_CHECKING:
    from bench.evaluation.candidate import Training

CANDIDATE_FILE = "candidate.yaml"
_ADVICE = """\
# The sweep saw patients that every candidate is tested on, so its winner is no untouched estimate.
# This file settles the same factors inside each fold: the grid by inner validation, and a matrix
# by the selector. Removing levels because they lost in the sweep brings the bias back.
"""


def run(workspace: Workspace, slug: str) -> None:
    told, audited = read_json(workspace.stage_settings(f"sweep/{slug}")), load_audited(workspace)
    folder, labels = workspace.sweeps / slug, audited.samples["label"].to_numpy()
    folds, inner = (
        replicate_folds(audited.splits, labels, told["replicates"]),
        audited.splits.inner(),
    )
    planned = list(_plan(workspace, told, audited, folds))
    jobs, log = [job for job, _ in planned], RunLog(folder, audited.split_hash)
    done = sum(job.key in log for job in jobs)
    say(f"{told['name']}: {counted(len(jobs) - done, 'run')} to train, {done:,} done before")
    if done < len(jobs):
        _train(workspace, told, audited, jobs, log)
    log.finish()

    runs = [
        Run(levels, folds.index(job.fold), inner[job.fold].held_out, log[job.key])
        for job, levels in planned
    ]
    scorer = Scorer(labels, audited.samples["component"].to_list())
    write_report(folder, runs, scorer, told, Statistics.model_validate(told["statistics"]))
    write_bytes(folder / CANDIDATE_FILE, (_ADVICE + to_yaml(told["candidate_file"])).encode())


def _plan(
    workspace: Workspace, told: dict[str, Any], audited: Audited, folds: list[int]
) -> Iterator[tuple[Job, dict[str, str]]]:
    """Each run, with its levels. Its key covers all that could change its result."""
    partial = audited.manifest.filter(status="partial")["sample", "component", "allowed"].rows()
    shared = [told["method"], told["evaluate"], told["seed"], audited.split_hash, partial]
    shared.append(told["response"] == SECONDS)
    for at, variant in enumerate(told["variants"]):
        features = [store.fingerprint() for store in _stores(workspace, variant)]
        parts = {key: value for key, value in variant["definition"].items() if key != "grid"}
        source = digest([shared, features, parts])
        for setting in _candidate(variant).settings:
            options = setting.options()
            levels = {
                key: variant["levels"].get(key) or _level(options[key]) for key in told["factors"]
            }
            for fold in folds:
                yield Job(digest([source, options, fold])[:32], at, setting, fold), levels


def _train(
    workspace: Workspace, told: dict[str, Any], audited: Audited, jobs: list[Job], log: RunLog
) -> None:
    from bench.evaluation.candidate import prepare_training
    from bench.evaluation.sweep_training import train_runs

    def prepare(at: int) -> "Training":
        variant = told["variants"][at]
        learner = learner_of(workspace, _candidate(variant), told["classes"], variant["features"])
        bags_of = bags_from(_stores(workspace, variant))
        return prepare_training(learner, bags_of, audited.manifest, audited.splits, told["seed"])

    lacking = dict.fromkeys(job.variant for job in jobs if job.key not in log)
    train_runs(jobs, log, {at: prepare(at) for at in lacking}, told["response"] == SECONDS)


def _candidate(variant: dict[str, Any]) -> Candidate:
    return Candidate.model_validate({"name": "variant", **variant["definition"]})


def _stores(workspace: Workspace, variant: dict[str, Any]) -> list[FeatureStore]:
    return [FeatureStore(workspace.feature_folder(slug)) for slug in variant["features"]]


def _level(value: Any) -> str:
    """Layers are joined with ×, which no spreadsheet takes for a date."""
    if isinstance(value, list):
        return "×".join(map(str, value)) or "none"
    return f"{value:.12g}" if isinstance(value, float) else str(value).lower()
