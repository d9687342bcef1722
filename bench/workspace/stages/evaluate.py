"""The evaluate stage, once for each candidate."""

import shutil
from importlib.metadata import version

import polars as pl

from bench.cohort.manifest import focus_samples
from bench.compute.files import digest
from bench.compute.progress import say
from bench.evaluation import results
from bench.evaluation.candidate import complexity_of, evaluate_candidate
from bench.evaluation.fold_models import FoldModels
from bench.evaluation.saved_fits import SavedFits
from bench.spec.errors import BenchError
from bench.splits.gate import unseen_folds, with_partial_samples
from bench.workspace.layout import Workspace
from bench.workspace.runs import Run
from bench.workspace.stages.splits import Audited, load_audited, require_same_manifest


def run(workspace: Workspace, slug: str) -> None:
    job, audited = Run(workspace, slug), load_audited(workspace)
    require_same_manifest(workspace)
    candidate, manifest, splits = job.candidate, audited.manifest, audited.splits
    indexes = [store.index(audited.samples["sample"].to_list()) for store in job.stores()]
    if candidate.pooling.learned and candidate.encoder.features and indexes[-1]["tiles"].max() == 1:
        raise BenchError(
            f"{candidate.name}: the pooling {candidate.pooling.name} needs tiles, and each "
            "feature file holds one vector. Use `pooling: mean`."
        )
    inputs = digest(job.input_hashes(audited.split_hash))
    saved = SavedFits(workspace.local / "fits" / slug, inputs)
    evaluation = evaluate_candidate(
        job.learner, job.bags, manifest, splits, job.told["metric"], job.told["seed"], saved
    )
    models = FoldModels(job.learner.head, evaluation.models)
    models.save(job.results.folder / results.MODELS, audited.split_hash)
    tables = {
        results.PREDICTIONS: evaluation.predictions,
        results.INNER_PREDICTIONS: evaluation.inner_predictions,
        results.INNER_SCORES: evaluation.inner_scores,
        results.CURVES: evaluation.curves,
    }
    if (focus := focus_predictions(job, models, audited)) is not None:
        tables[results.FOCUS] = focus

    made = [store.record() for store in job.stores()]
    record = {
        "candidate": job.told["candidate"],
        "features": made[0] if len(made) == 1 else {"whole": made[0], "tiles": made[1]},
        "complexity": complexity_of(candidate, indexes)._asdict(),
        "fits": evaluation.fits,
        "unconverged": evaluation.unconverged,
        "little_tissue": int(indexes[-1]["little_tissue"].sum()),
        "copies": _copies(job, audited),
        "overwrites": max(store.overwrites() for store in job.stores()),
        **job.input_hashes(audited.split_hash),
        "versions": library_versions(),
    }
    job.results.write(tables, record)
    shutil.rmtree(saved.folder, ignore_errors=True)
    say(f"{candidate.name}: {evaluation.fits:,} fits")


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in ("foldwise", "torch", "timm", "pillow")}


def focus_predictions(job: Run, models: FoldModels, audited: Audited) -> pl.DataFrame | None:
    """None without held-out focus pairs, or if imported features leave out some of their images."""
    focus = focus_samples(audited.manifest)
    if focus.is_empty() or any(set(focus["sample"]) - set(each.keys()) for each in job.stores()):
        return None
    places = unseen_folds(audited.manifest, audited.splits, focus)
    return None if places.is_empty() else models.predict(places, job.bags)


def _copies(job: Run, audited: Audited) -> list[str]:
    """Samples with the same feature file as one in another component. The splits cannot know."""
    samples, copies = audited.samples, set()
    if job.candidate.labels == "partial":
        samples, _ = with_partial_samples(audited.manifest, audited.splits)
    for store in job.stores():
        keyed = samples.with_columns(store.index(samples["sample"].to_list())["key"])
        copies |= set(keyed.filter(pl.col("component").n_unique().over("key") > 1)["sample"])
    return sorted(copies)
