"""Stratified folds of whole components, with every class in every outer and inner fold."""

import math

import numpy as np
import polars as pl

from bench.cohort.relations import RELATIONS, ids_across_patients
from bench.spec.errors import BenchError
from bench.spec.phrases import counted, first_few
from bench.spec.protocol import Protocol
from bench.splits.folds import TEST, Splits
from bench.stats.arrays import Floats, Integers, tally

MOST_DRAWS = 200


def draw_splits(samples: pl.DataFrame, classes: list[str], protocol: Protocol) -> Splits:
    """Depends on the components, their labels and the seed, and not on the order of the rows."""
    if protocol.holdout == "site":
        raise ValueError("Sites are held out by `draw_site_splits`, which takes the manifest.")
    if protocol.splits:
        raise ValueError("A published split is not drawn: see `bench.splits.adoption`.")
    names, components = np.unique(samples["component"].to_numpy(), return_inverse=True)
    counts = tally(components, samples["label"].to_numpy(), (len(names), len(classes)))
    _check_support(samples, counts, classes, protocol)
    repeats = [_draw_repeat(counts, protocol, repeat) for repeat in range(protocol.repeats)]
    return Splits(np.array(repeats)[:, :, components])


def draw_inner(
    counts: Floats, folds: int, random: np.random.Generator, draws: int = MOST_DRAWS
) -> Integers | None:
    """Each component's inner fold, from its `counts` of each class; None if every draw fails."""
    dealt = (_deal(counts, folds, random) for _ in range(draws))
    return next((draw for draw in dealt if draw is not None), None)


def _draw_repeat(counts: Floats, protocol: Protocol, repeat: int) -> Integers:
    random = np.random.default_rng([protocol.seed, repeat])
    for _ in range(MOST_DRAWS):
        outer = _deal(counts, protocol.outer_folds, random)
        if outer is None:
            continue
        roles = np.full((protocol.outer_folds, len(counts)), TEST)
        for fold in range(protocol.outer_folds):
            inner = draw_inner(counts[outer != fold], protocol.inner_folds, random, draws=10)
            if inner is None:
                break
            roles[fold, outer != fold] = inner
        else:
            return roles
    raise BenchError(
        f"params.yaml: in {MOST_DRAWS} draws, no split had every class in every fold, because the "
        "rare classes share their few patients. Lower protocol.outer_folds or "
        "protocol.inner_folds, merge classes, or add patients."
    )


def _deal(counts: Floats, folds: int, random: np.random.Generator) -> Integers | None:
    """Deals each component to the fold that is shortest of its classes; None if one stays short.

    Components that hold much of a class go first. The order is jittered widely, or every repeat
    would be nearly the same split.
    """
    shares = counts / np.maximum(counts.sum(0), 1)
    order = np.argsort(-shares.max(1) * random.lognormal(0, 0.7, len(counts)), kind="stable")
    rarity = 1 / np.maximum((counts > 0).sum(0), 1)
    tie_breaks = random.random((len(counts), folds)) * 1e-14
    load, dealt = np.zeros((folds, counts.shape[1])), np.empty(len(counts), np.int64)
    for component in order:
        cost = load @ shares[component] + tie_breaks[component]
        if not load.all():
            cost -= (load == 0) @ (rarity * (shares[component] > 0))
        dealt[component] = cost.argmin()
        load[dealt[component]] += shares[component]
    return dealt if load.all() else None


def _check_support(
    samples: pl.DataFrame, counts: Floats, classes: list[str], protocol: Protocol
) -> None:
    outer, inner = protocol.outer_folds, protocol.inner_folds
    needed = max(outer, math.ceil(inner * outer / (outer - 1)))
    problems, joined = [], False
    for k, name in enumerate(classes):
        groups = int((counts[:, k] > 0).sum())
        if groups >= needed:
            continue
        patients = samples.filter(label=k)["patient"].unique().sort().to_list()
        have = counted(len(patients), "patient") + (f" ({first_few(patients)})" if patients else "")
        if groups < len(patients):
            have, joined = f"{have} in {counted(groups, 'related group')}", True
        problems.append(
            f'params.yaml: class "{name}" has {have}, and {outer} outer × {inner} inner folds '
            f"need {needed}. Lower protocol.outer_folds, merge or drop the class, or add patients."
        )
    if joined:
        problems += _why_joined(samples)
    if problems:
        raise BenchError.listing(problems)


def _why_joined(samples: pl.DataFrame) -> list[str]:
    causes = []
    for relation in RELATIONS[1:]:
        for shared, patients in ids_across_patients(samples, relation)[:1]:
            who = first_few(patients)
            causes.append(
                f"The same image appears under the patients {who}. Check their files."
                if relation == "pixels"
                else f"Near-duplicate images join the patients {who}. See `bench query 'FROM "
                "near_duplicates'`, and list any that are not copies in cohort.not_copies."
                if relation == "near_duplicate"
                else f'The {relation} "{shared}" joins the patients {who}. If {relation}s are '
                f"numbered within each patient, set cohort.numbered_per_patient: [{relation}]."
            )
    return causes
