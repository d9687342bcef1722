"""A methods paragraph, from the records of what ran."""

from collections.abc import Iterator
from typing import Any

from bench.board.notes import FEW_PATIENTS, SYNTHETIC
from bench.evaluation.ensemble import VOTES
from bench.evaluation.selection import MARGIN
from bench.images.sources import SLIDE
from bench.report.cells import level_of
from bench.report.content import Study
from bench.report.model_methods import about_candidates, listed, record_limits
from bench.report.prose import COMMAND, metric_name
from bench.spec.phrases import counted, first_few, joined

Facts = dict[str, Any]


def methods_paragraph(study: Study, weight: str) -> str:
    facts, statuses = study.board.facts, [entry["status"] for entry in study.board.entries]
    slides = SLIDE in study.tested["kind"]
    sentences = [
        *_cohort(study),
        *_splits(facts),
        *about_candidates(study.records, statuses, facts["main_metric"], slides),
        *_procedures(facts),
        *_statistics(facts, weight),
        *_limits(facts),
        *record_limits(study.records),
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
            f"Whole sites were held out, once, in {outer} outer folds"
            + " (small or linked sites together)" * (outer < facts["sites"])
            + f", and the training sites were divided into {inner} inner folds; the predictions "
            "of all sites were pooled."
        )
    else:
        yield (
            f"Nested cross-validation, stratified by class, had {counted(repeats, 'repeat')} of "
            f"{outer} outer folds, each with {inner} inner folds (seed {protocol['seed']})."
        )


def _procedures(facts: Facts) -> Iterator[str]:
    yield (
        "Two procedures chose among all of the candidates inside each outer fold, without its "
        f"test samples. The selector took, of those within {MARGIN:g} of the best inner "
        f"{metric_name(facts['main_metric'])}, the one with the best inner macro F1, and then the "
        "simplest."
    )
    decision = (
        "took the likeliest class after dividing by the square root of each class's mean inner "
        "probability"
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
        + " (inner scores, and those of folds and sites, counted samples alike)"
        * (weight == "patient")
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
        yield f"A further {counted(purged, 'candidate')} {was} purged, so not ranked or chosen."
    if facts["sweeps"]:
        yield f"These patients were also used in {counted(facts['sweeps'], 'factorial sweep')}."
    if facts["contaminated"]:
        yield f"The encoder of {first_few(facts['contaminated'])} trained on this cohort's source."
    if facts["caveat"]:
        yield facts["caveat"]


def _software(records: list[Facts]) -> str:
    own, torch = (listed(r["versions"][name] for r in records) for name in ("foldwise", "torch"))
    return f"The models were evaluated with Foldwise {own} and PyTorch {torch}."
