from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bench.cohort.manifest import build_manifest, scored_samples
from bench.cohort.rows import Row
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.spec.protocol import Protocol
from bench.splits.audit import audit, require_pass, split_hash
from bench.splits.folds import Splits
from bench.splits.gate import with_partial_samples
from bench.splits.site_drawing import draw_site_splits

CLASSES = ["a", "b", "c"]


def split(rows, **protocol):
    manifest = build_manifest(rows, Cohort(table="t.csv", classes=CLASSES))
    splits = draw_site_splits(manifest, CLASSES, Protocol(holdout="site", **protocol))
    return manifest, splits.to_frame(scored_samples(manifest)["sample"])


def rows_of(**sites):
    """One patient for each letter, which is its label."""
    return [
        Row("", f"{site}{n}", patient=f"{site}{n}", label=label, site=site)
        for site, labels in sites.items()
        for n, label in enumerate(labels)
    ]


def checks_of(manifest, splits):
    return {check.check: check for check in audit(manifest, splits, CLASSES, "site")}


def random_rows(seed):
    random, rows = np.random.default_rng(seed), []
    sites = int(random.integers(5, 10))
    for site in range(sites):
        mix = random.dirichlet([0.6] * 4)
        for patient in range(int(random.integers(1, 12))):
            for _ in range(int(random.integers(1, 3))):
                seen_at = random.integers(sites) if random.random() < 0.03 else site
                rows.append(
                    Row(
                        "",
                        f"s{len(rows)}",
                        patient=f"p{site}-{patient}",
                        label=str(random.choice([*CLASSES, "a|b"], p=mix)),
                        site=f"{random.choice(['Site', 'site ', 'SITE  '])}{seen_at}",
                        pixels="copy" if random.random() < 0.02 else None,
                    )
                )
    return rows


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 6))
def test_no_site_or_patient_crosses_and_row_order_does_not_matter(seed, inner, least):
    rows, protocol = random_rows(seed), {"inner_folds": inner, "min_site_patients": least}
    try:
        manifest, stored = split(rows, seed=seed, **protocol)
    except BenchError:
        assume(False)
    samples, splits = with_partial_samples(
        manifest, Splits.from_frame(stored, stored["sample"].unique().sort())
    )
    given_as = {row.sample: row for row in rows}
    trained = [given_as[sample] for sample in samples["sample"]]

    def marks(at):
        return {m for n in at for m in (trained[n].patient, trained[n].site[-1], trained[n].pixels)}

    def lacking(at):
        return len(set(CLASSES) - {trained[n].label for n in at})

    outer, folds = splits.outer(), splits.inner_folds
    assert splits.roles.shape[0] == 1 and folds == min(inner, len(outer) - 1)
    assert sorted(n for part in outer for n in part.held_out) == [*range(splits.roles.shape[2])]
    for fold, (train, test) in enumerate(outer):
        assert marks(train) & marks(test) <= {None}
        assert not lacking(train)
        assert len({trained[n].patient for n in test}) >= least
        parts = splits.inner()[fold * folds : (fold + 1) * folds]
        for fit, validation in parts:
            assert len(validation) and set(fit) <= set(train)
            assert marks(fit) & marks(validation) <= {None}
        if gaps := sum(lacking(fit) for fit, _ in parts):
            held = [
                {trained[n].label for n in p.held_out} for p in outer[:fold] + outer[fold + 1 :]
            ]
            assert gaps == fewest_gaps(held, folds)
    require_pass(audit(manifest, stored, CLASSES, "site"))
    assert split(rows[::-1], seed=seed, **protocol)[1].equals(stored)


def fewest_gaps(held, folds):
    """Over every deal of the groups: how few classes can lie in one inner fold alone."""
    return min(
        sum(len({k for k, has in zip(deal, held, strict=True) if c in has}) == 1 for c in CLASSES)
        for deal in product(range(folds), repeat=len(held))
        if len(set(deal)) == folds
    )


FOUR = rows_of(A="abcabc", B="abcabca", C="abcabca", D="aaaaabb")


def test_the_audit_says_which_sites_were_grouped():
    def grouped(rows, **protocol):
        return checks_of(*split(rows, **protocol))["site_groups"].detail

    assert grouped(FOUR) == "each site is a fold"
    assert "A + E (fold 0, for size)" in grouped(FOUR + rows_of(E="ab"))
    assert "E + F (fold 4, for size)" in grouped(FOUR + rows_of(E="ab", F="abc"))
    assert grouped(FOUR + rows_of(E="ab"), min_site_patients=2) == "each site is a fold"
    visitor = Row("", "visit", patient="B0", label="a|b", site=" d")
    assert "B + d (fold 1, some share patients)" in grouped([*FOUR, visitor])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (rows_of(A="abcabc", B="abcabc"), r"needs 3 groups.*2 sites \(A, B\)"),
        (rows_of(A="abcabc", B="abc", C="abc"), "under 5 patients were grouped"),
        (
            [*FOUR[:20], Row("", "x", patient="A1", label="a", site="C")],
            r"A, C stay together.*\(A1\)",
        ),
        (rows_of(A="abcabc", B="ababab", C="ababab"), '"c" occurs only in the fold of A'),
        ([*FOUR, Row("", "x", patient="x", label="a")], 'sample "x": the site is missing'),
        ([*FOUR, Row("", "x", patient="A1", label="a|b", site="n/a")], '"x": the site is missing'),
        ([Row("", "x", patient="x", label="a")], "gives no sites"),
    ],
)
def test_a_cohort_that_cannot_be_split_is_told_why(rows, cause):
    with pytest.raises(BenchError, match=cause):
        split(rows)


def changed(manifest, sample, **values):
    is_it = pl.col("sample") == sample
    return manifest.with_columns(
        pl.when(is_it).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in values.items()
    )


@pytest.mark.parametrize(("sample", "site"), [("B0", "a "), ("B0", None), ("partial", "C")])
def test_the_audit_and_the_hash_notice_a_sample_at_another_site(sample, site):
    manifest, splits = split([*FOUR, Row("", "partial", patient="B0", label="a|b", site="B")])
    moved = changed(manifest, sample, site=site)
    assert checks_of(manifest, splits)["site"].status == "pass"
    assert checks_of(moved, splits)["site"].status == "fail"
    for holdout in ("site", "patient"):
        hashes = {split_hash(each, splits, CLASSES, holdout) for each in (manifest, moved)}
        assert len(hashes) == (2 if holdout == "site" else 1)


def test_the_audit_finds_a_site_across_an_inner_boundary():
    manifest, splits = split(FOUR)
    inner, moved = pl.col("inner_fold"), (pl.col("sample") == "B0") & (pl.col("fold") == 0)
    splits = splits.with_columns(pl.when(moved).then((inner + 1) % 3).otherwise(inner))
    assert checks_of(manifest, splits)["site"].detail.endswith('"B" (repeat 0, fold 0)')


def test_only_training_sets_need_every_class():
    assert checks_of(*split(FOUR))["classes"].status == "pass"
    manifest, splits = split(rows_of(A="abcab", B="abcab", C="ababa", D="aaaaa"))
    assert checks_of(manifest, splits)["classes"].status == "warn"
    assert checks_of(changed(manifest, "B2", label=0), splits)["classes"].status == "fail"
