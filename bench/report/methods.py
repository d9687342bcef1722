"""A methods paragraph, from the records of what ran."""

from collections.abc import Iterable, Iterator
from typing import Any

from bench.board.notes import FEW_PATIENTS, SYNTHETIC
from bench.evaluation.ensemble import VOTES
from bench.evaluation.selection import MARGIN
from bench.report.cells import level_of
from bench.report.content import Study
from bench.report.privacy import without_path
from bench.report.prose import COMMAND, metric_name
from bench.spec.candidate import HDAB, RANDOM_WEIGHTS
from bench.spec.phrases import joined
from bench.spec.text import counted, first_few

Facts = dict[str, Any]
_SOLVERS = {
    "exact": "to convergence with an L2 penalty",
    "adamw": "by full-batch AdamW",
    "minibatch": "by minibatch gradient descent",
    "estimator": "by the estimator's own method",
}


def methods_paragraph(study: Study, weight: str) -> str:
    facts, statuses = study.board.facts, [entry["status"] for entry in study.board.entries]
    sentences = [
        *_cohort(study),
        *_splits(facts),
        *_candidates(study.records, statuses, facts),
        *_procedures(facts),
        *_statistics(facts, weight),
        *_limits(facts),
        _software(study.records),
    ]
    return " ".join(sentences)


def _cohort(study: Study) -> Iterator[str]:
    facts, found = study.board.facts, study.manifest["sample"].count()
    if facts["synthetic"]:
        yield SYNTHETIC
    classes, order = facts["classes"], "unordered" if facts["nominal"] else "ordered"
    yield (
        f"Of {counted(found, study.found_as)}, {counted(facts['samples'], 'sample')} from "
        f"{counted(facts['patients'], 'patient')}"
        + f" at {counted(facts['sites'], 'site')}" * bool(facts["sites"])
        + f" were scored, in {len(classes)} {order} classes ({joined(classes)})."
    )
    yield (
        "Samples related by patient or otherwise were kept on one side of every boundary, so the "
        f"scored samples formed {counted(facts['components'], 'independent group')}, and the "
        "splits were audited for leakage before each use."
    )
    if any(
        check.check == "similar_images" and "NOT kept" in check.detail for check in study.checks
    ):
        yield "Near-duplicate images were found, and were not kept together."


def _splits(facts: Facts) -> Iterator[str]:
    protocol = facts["protocol"]
    repeats, outer, inner = (protocol[key] for key in ("repeats", "outer_folds", "inner_folds"))
    if protocol["splits"]:
        shape = f"{counted(repeats, 'repeat')} of {counted(outer, 'test set')}"
        drawn = f", and {inner} inner folds were drawn in each training set" * (inner > 1)
        yield f"A published split was adopted ({shape}){drawn}."
        for note in facts["split_notes"]:
            if not COMMAND.match(note):
                yield note.replace("; `bench audit` says where", "")
    elif protocol["holdout"] == "site":
        yield (
            f"Whole sites were held out, once, in {outer} outer folds, and the training sites were "
            f"divided into {inner} inner folds; the predictions of all sites were pooled."
        )
    else:
        yield (
            f"Nested cross-validation, stratified by class, had {counted(repeats, 'repeat')} of "
            f"{outer} outer folds, each with {inner} inner folds (seed {protocol['seed']})."
        )


def _candidates(records: list[Facts], statuses: list[str], facts: Facts) -> Iterator[str]:
    candidates = [record["candidate"] for record in records]
    hidden = [f"{statuses.count(s)} later {s}" for s in ("withdrawn", "replaced") if s in statuses]
    poolings = (without_path(each["pooling"]["name"]) for each in candidates)
    views = [each["view"]["name"] for each in candidates if "name" in each["encoder"]]
    yield (
        f"The evaluation covered {counted(len(candidates), 'candidate')}"
        + f", including {' and '.join(hidden)}" * bool(hidden)
        + f" (features: {_listed(map(_features, records))}; "
        + (f"views: {_listed(views)}; " if views else "")
        + f"poolings: {_listed(poolings)}; "
        + f"heads: {_listed(without_path(each['head']) for each in candidates)})."
    )
    solvers = _listed((_SOLVERS[each["solver"]["name"]] for each in candidates), "or")
    yield (
        f"Models were fitted {solvers}, and in each outer fold a candidate's settings were chosen "
        f"by inner {metric_name(facts['main_metric'])} and refitted on the whole training set."
    )
    if balanced := sum(each["solver"].get("class_weights") == "balanced" for each in candidates):
        yield f"The loss of {counted(balanced, 'candidate')} gave each class the same weight."
    if partial := sum(each["labels"] == "partial" for each in candidates):
        yield (
            f"For {counted(partial, 'candidate')}, samples whose label allows several classes "
            "could also train, unless related to a held-out sample."
        )
    if unconverged := sum(record["unconverged"] for record in records):
        yield f"Of {sum(r['fits'] for r in records):,} fits, {unconverged:,} did not converge."


def _features(record: Facts) -> str:
    candidate, made = record["candidate"], record["features"]
    if "features" in candidate["encoder"]:
        return "imported ones"
    name = without_path(candidate["encoder"]["name"])
    if name == HDAB:
        return "H-DAB stain measurements"
    weights = candidate["encoder"].get("weights")
    origin = " with random weights" if weights == RANDOM_WEIGHTS else " from a local checkpoint"
    name += origin * bool(weights)
    if candidate.get("finetune"):
        return f"{name} fine-tuned in each fold"
    sets = [made] if "precision" in made else made.values()
    return f"frozen {name} in {_listed(each['precision'] for each in sets)}"


def _procedures(facts: Facts) -> Iterator[str]:
    yield (
        "Two procedures chose among all of these candidates inside each outer fold, without its "
        f"test samples. The selector took, of those within {MARGIN:g} of the best inner "
        f"{metric_name(facts['main_metric'])}, the one with the best inner macro F1, and then the "
        "simplest."
    )
    decision = (
        "took the likeliest class after dividing by the root of each class's predicted share"
        if facts["nominal"]
        else "rounded the expected class after rescaling it towards the inner labels' spread"
    )
    yield (
        f"The ensemble averaged the probabilities of {VOTES} greedy picks, made with replacement "
        f"on inner out-of-fold predictions, and {decision}."
    )
    yield "Calibrated probabilities used one temperature a fold, fitted on the inner predictions."


def _statistics(facts: Facts, weight: str) -> Iterator[str]:
    repeated, statistics = facts["protocol"]["repeats"] > 1, facts["statistics"]
    yield (
        f"Metrics gave each {weight} the same weight"
        + ", and were computed within each repeat and then averaged" * repeated
        + f". Percentile intervals ({level_of(facts)}) came from {statistics['replicates']:,} "
        f"bootstrap resamples of the independent groups (seed {statistics['seed']}); they are "
        "conditional on the fitted models and do not cover refitting"
        + " or new sites" * (facts["protocol"]["holdout"] == "site")
        + f", and with under {FEW_PATIENTS} groups they run narrow"
        * (facts["components"] < FEW_PATIENTS)
        + ". Ranges of ranks hold for all candidates together (max-t)."
    )


def _limits(facts: Facts) -> Iterator[str]:
    if purged := facts["purged"]:
        was = "was" if purged == 1 else "were"
        yield f"Besides, {counted(purged, 'candidate')} {was} purged, so not ranked or chosen."
    if facts["sweeps"]:
        yield f"These patients were also used in {counted(facts['sweeps'], 'factorial sweep')}."
    if facts["contaminated"]:
        yield f"The encoder of {first_few(facts['contaminated'])} trained on this cohort's source."
    if facts["caveat"]:
        yield facts["caveat"]


def _software(records: list[Facts]) -> str:
    own, torch = (_listed(r["versions"][name] for r in records) for name in ("foldwise", "torch"))
    return f"The models were evaluated with Foldwise {own} and PyTorch {torch}."


def _listed(items: Iterable[str], word: str = "and") -> str:
    return joined(sorted(set(items)), word)
