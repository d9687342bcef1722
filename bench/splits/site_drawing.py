"""Folds of whole sites: each group of sites is tested in turn, and inner folds divide the rest."""

import numpy as np
import polars as pl

from bench.cohort.manifest import scored_samples
from bench.spec.errors import BenchError
from bench.spec.phrases import counted, first_few
from bench.spec.protocol import Protocol
from bench.splits.folds import TEST, Splits
from bench.splits.gate import trainable_samples
from bench.splits.sites import group_sites, linked_sites, site_names, sites_by_part
from bench.stats.arrays import Floats, Integers, tally

FEWEST_GROUPS = 3  # one to test, one to validate and one to train
STARTS = 8


def draw_site_splits(manifest: pl.DataFrame, classes: list[str], protocol: Protocol) -> Splits:
    """One repeat, since another would test the same folds."""
    # Partial samples train with their patient, so their sites must go with the patient too.
    samples, scored = trainable_samples(manifest), len(scored_samples(manifest))
    _require_sites(samples)
    if not scored:
        raise BenchError("No sample has exactly one class, so there is nothing to split.")
    blocks = linked_sites(samples)
    groups = group_sites(samples[:scored], blocks[:scored], protocol.min_site_patients)
    count = int(groups.max()) + 1
    if count < FEWEST_GROUPS:
        raise BenchError(_why_too_few(samples, blocks, count, protocol))
    counts = tally(groups, samples["label"][:scored].to_numpy(), (count, len(classes)))
    _require_classes(counts, classes, sites_by_part(samples[:scored], groups))

    random, inner = np.random.default_rng(protocol.seed), min(protocol.inner_folds, count - 1)
    roles = np.full((count, count), TEST)
    for fold in range(count):
        rest = np.arange(count) != fold
        roles[fold, rest] = deal_sites(counts[rest], inner, random)
    return Splits(roles[None][:, :, groups])


def deal_sites(counts: Floats, folds: int, random: np.random.Generator) -> Integers:
    """The best of several random deals, each improved by moving one group at a time."""
    amounts = np.column_stack([counts, counts.sum(1)])
    totals, one_hot = amounts.sum(0), np.eye(folds)

    def costs(loads: Floats) -> Floats:
        """Worst is an empty fold; then a fold with all of a class, whose training set lacks it."""
        empty, hoarded = (loads[..., -1] == 0).sum(-1), (loads == totals).sum((-2, -1))
        uneven = ((loads / totals) ** 2).mean(-1).sum(-1)  # at most 1
        return 2 * (len(totals) * empty + hoarded) + uneven

    deals = []
    for _ in range(STARTS):
        dealt = random.permutation(len(counts)) % folds
        while True:
            loads = one_hot[dealt].T @ amounts
            moves = (one_hot - one_hot[dealt][:, None])[..., None] * amounts[:, None, None]
            # Rounded, so that ties fall the same way on every machine.
            after = costs(loads + moves).round(9)  # [group, the fold that it moves to]
            group, fold = np.unravel_index(after.argmin(), after.shape)
            if after[group, fold] >= after[0, dealt[0]]:
                break
            dealt[group] = fold
        deals.append((after.min(), dealt))
    return min(deals, key=lambda deal: deal[0])[1]


def _require_sites(samples: pl.DataFrame) -> None:
    missing = samples.filter(site_names(samples).is_null())
    if len(samples) and samples["site"].is_null().all():
        raise BenchError(
            "params.yaml: protocol.holdout is site, and the cohort gives no sites. Add a `site` "
            "column, or name its column under cohort.columns (`--column site=HEADER`)."
        )
    problems = [
        f'sample "{sample}": the site is missing'
        + (f' ("{site}"; if that is its name, write a longer one)' if site else "")
        + ". Fill it in: protocol.holdout is site."
        for sample, site in missing.select("sample", "site").iter_rows()
    ]
    if problems:
        raise BenchError.listing(problems)


def _require_classes(counts: Floats, classes: list[str], sites: list[list[str]]) -> None:
    problems = []
    for name, held in zip(classes, counts.T, strict=True):
        if not held.any():
            problems.append(f'params.yaml: class "{name}" has no samples. Drop the class.')
        elif np.count_nonzero(held) == 1:
            together = sites[held.argmax()]
            problems.append(
                f'params.yaml: class "{name}" occurs only in the fold of {first_few(together)}, so '
                "no model could learn it while that is held out. Merge or drop the class, "
                + "lower protocol.min_site_patients, " * (len(together) > 1)
                + "or use `holdout: patient`."
            )
    if problems:
        raise BenchError.listing(problems)


def _why_too_few(samples: pl.DataFrame, blocks: Integers, groups: int, protocol: Protocol) -> str:
    named = samples.with_columns(site_names(samples))
    sites = sorted(set(named["site"]))
    lines = [
        f"params.yaml: holding out sites needs {FEWEST_GROUPS} groups of sites, to test, validate "
        f"and train on. The cohort has {counted(len(sites), 'site')} ({first_few(sites)}) in "
        f"{counted(groups, 'group')}."
    ]
    for together in sites_by_part(samples, blocks):
        if len(together) > 1:
            shared = named.filter(
                pl.col("site").is_in(together), pl.col("site").n_unique().over("component") > 1
            )
            lines.append(
                f"{first_few(together)} stay together, since they share patients or related "
                f"samples ({first_few(sorted(set(shared['patient'])))})."
            )
    if groups <= blocks.max():
        lines.append(
            f"Sites with under {protocol.min_site_patients} patients were grouped "
            "(protocol.min_site_patients)."
        )
    return "\n".join([*lines, "Change that, add sites, or use `holdout: patient`."])
