"""The evaluate stage, once for each candidate."""

from importlib.metadata import version

from bench.compute.files import digest, read_json
from bench.compute.progress import say
from bench.evaluation import results
from bench.evaluation.candidate import complexity_of, evaluate_candidate
from bench.features.store import FeatureStore
from bench.spec.candidate import Candidate
from bench.workspace.layout import Workspace
from bench.workspace.stages.splits import load_audited


def run(workspace: Workspace, slug: str) -> None:
    told = read_json(workspace.stage_settings(f"evaluate/{slug}"))
    candidate = Candidate.model_validate(told["candidate"])
    samples, splits, split_hash, _ = load_audited(workspace)
    store, ids = FeatureStore(workspace.features / told["features"]), samples["sample"].to_list()
    index = store.index(ids)
    evaluation = evaluate_candidate(
        candidate,
        store.bags(ids),
        samples,
        splits,
        len(told["classes"]),
        told["metric"],
        told["seed"],
    )
    tables = {
        results.PREDICTIONS: evaluation.predictions,
        results.INNER_PREDICTIONS: evaluation.inner_predictions,
        results.INNER_SCORES: evaluation.inner_scores,
    }
    record = {
        "candidate": told["candidate"],
        "features": store.record(),
        "complexity": complexity_of(candidate, index)._asdict(),
        "fits": evaluation.fits,
        "unconverged": evaluation.unconverged,
        "little_tissue": int(index["little_tissue"].sum()),
        "split_hash": split_hash,
        "features_hash": store.fingerprint(),
        "settings_hash": digest(told),
        "versions": {name: version(name) for name in ("foldwise", "torch", "timm", "pillow")},
    }
    results.Results(workspace.predictions / slug).write(tables, record)
    say(f"{candidate.name}: {evaluation.fits:,} fits")
