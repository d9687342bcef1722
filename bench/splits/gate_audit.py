"""Checks the partial samples that each fold admits against every relation."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from bench.cohort.relations import RELATIONS, relation_keys
from bench.spec.protocol import Scheme
from bench.splits.checks import Check, verdict
from bench.splits.folds import Splits
from bench.splits.gate import with_partial_samples
from bench.splits.sites import site_names
from bench.stats.arrays import Integers


def audit_gate(manifest: pl.DataFrame, splits: Splits, scheme: Scheme) -> Iterator[Check]:
    """One check for each outer fold, covering its inner folds; none without partial samples."""
    total = len(manifest.filter(status="partial"))
    if not total:
        return
    samples, gated = with_partial_samples(manifest, splits)
    scored, inner, folds = splits.roles.shape[-1], gated.inner(), splits.inner_folds
    keys = [relation_keys(samples, relation) for relation in RELATIONS]
    if scheme == "site":
        keys.append(site_names(samples).to_list())

    def related(train: Integers, held_out: Integers) -> set[int]:
        admitted, found = train[train >= scored].tolist(), set()
        for key in keys:
            barred = {key[row] for row in held_out.tolist()} - {None}
            found |= {row for row in admitted if key[row] in barred}
        return found

    for at, ((repeat, fold), outer) in enumerate(zip(gated.outer_keys, gated.outer(), strict=True)):
        leaks = related(*outer)
        for train, held_out in inner[at * folds : (at + 1) * folds]:
            leaks |= related(train, np.append(held_out, outer.held_out))
        place, admitted = f"repeat {repeat}, fold {fold}", int((outer.train >= scored).sum())
        yield verdict(
            "partial_gate",
            "fail",
            [samples["sample"][row] for row in sorted(leaks)],
            f"{place}: would train, though related to a held-out sample",
            f"{place}: {admitted} of {total} may train",
        )
