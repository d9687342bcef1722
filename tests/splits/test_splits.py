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
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits

CLASSES = ["a", "b", "c"]


def split(rows, **protocol):
    manifest = build_manifest(rows, Cohort(table="t.csv", classes=CLASSES))
    samples = scored_samples(manifest)
    return manifest, draw_splits(samples, CLASSES, Protocol(**protocol)).to_frame(samples["sample"])


def related_rows(seed, count=120):
    random = np.random.default_rng(seed)

    def sometimes(prefix):
        return f"{prefix}{random.integers(6)}" if random.random() < 0.07 else None

    return [
        Row(
            f"row {n}",
            f"s{n}",
            patient=f"p{int(70 * random.random() ** 1.5)}",
            label=str(random.choice([*CLASSES, "a|b"], p=[0.45, 0.25, 0.2, 0.1])),
            lesion=sometimes("l"),
            field=sometimes("f"),
            pixels=sometimes("x"),
        )
        for n in range(count)
    ]


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(2, 3))
def test_no_split_divides_a_relation_or_depends_on_row_order(seed, outer, inner):
    rows, protocol = related_rows(seed), {"outer_folds": outer, "inner_folds": inner, "seed": seed}
    try:
        manifest, splits = split(rows, repeats=2, **protocol)
    except BenchError:
        assume(False)
    by_id = {row.sample: row for row in rows}
    for fold in splits.partition_by("repeat", "fold"):
        part_of, labels = {}, {}
        for sample, part in fold.select("sample", "inner_fold").iter_rows():
            row = by_id[sample]
            labels.setdefault(part, set()).add(row.label)
            for related in filter(None, (row.patient, row.lesion, row.field, row.pixels)):
                assert part_of.setdefault(related, part) == part
        assert labels == {part: set(CLASSES) for part in (None, *range(inner))}
    tested = splits.filter(role="test")["sample"].to_list()
    assert sorted(tested) == sorted(2 * [row.sample for row in rows if row.label in CLASSES])
    require_pass(audit(manifest, splits, CLASSES))

    again = split(rows[::-1], repeats=2, **protocol)
    assert again[0].equals(manifest)
    assert split_hash(*again, CLASSES) == split_hash(manifest, splits, CLASSES)


def plain_rows(patients=60, rare=20):
    grades = ["c"] * rare + ["a", "b"] * patients
    return [
        Row("", f"s{n}", patient=f"p{n // 2}", label=grades[n // 2]) for n in range(2 * patients)
    ]


def test_folds_are_stratified_and_repeats_differ():
    manifest, splits = split(plain_rows())
    tests = splits.filter(role="test").join(manifest, on="sample")
    assert set(tests.group_by("repeat", "fold", "label").len()["len"]) == {8}
    assert len({frozenset(fold["sample"]) for fold in tests.partition_by("repeat", "fold")}) == 15
    assert not splits.equals(split(plain_rows(), seed=1)[1])
    assert (
        Splits.from_frame(splits.reverse(), manifest["sample"])
        .to_frame(manifest["sample"])
        .equals(splits)
    )


def test_a_class_with_just_enough_patients_reaches_every_fold():
    manifest, splits = split(plain_rows(rare=5))
    require_pass(audit(manifest, splits, CLASSES))


def test_too_few_patients_are_named_with_the_remedy():
    with pytest.raises(BenchError, match=r'"c" has 4 patients \(p0, p1, p2, p3\).*need 5.*Lower'):
        split(plain_rows(rare=4))


def test_lesions_numbered_within_patients_are_named_as_the_cause():
    rows = [
        Row("", row.sample, patient=row.patient, label=row.label, lesion="1")
        for row in plain_rows()
    ]
    with pytest.raises(BenchError, match=r"numbered_per_patient: \[lesion\]"):
        split(rows)


def failures(manifest, splits):
    return {check.check for check in audit(manifest, splits, CLASSES) if check.status == "fail"}


@pytest.mark.parametrize("relation", ["patient", "lesion", "field", "pixels", "component"])
@pytest.mark.parametrize("other_part", [None, 1], ids=["outer", "inner"])
def test_the_audit_finds_each_relation_on_each_boundary(relation, other_part):
    manifest, splits = split(plain_rows(), repeats=1)
    parts = dict(splits.filter(fold=0).select("inner_fold", "sample").iter_rows())
    planted = pl.col("sample").is_in([parts[0], parts[other_part]])
    manifest = manifest.with_columns(
        pl.when(planted).then(pl.lit("z")).otherwise(relation).alias(relation)
    )
    assert failures(manifest, splits.filter(fold=0)) - {"coverage"} == {relation}
    with pytest.raises(BenchError, match=f"audit failed, {relation}"):
        require_pass(audit(manifest, splits, CLASSES))


@pytest.mark.parametrize(
    "damage",
    [
        lambda splits: splits.filter(pl.col("sample") != "s7"),
        lambda splits: splits[1:],
        lambda splits: splits.vstack(splits[:1]),
        lambda splits: splits.vstack(splits.filter(sample="s7").with_columns(sample=pl.lit("new"))),
        lambda splits: splits.with_columns(inner_fold=pl.col("inner_fold").fill_null(0)),
        lambda splits: splits.filter(pl.col("fold") != 4),
    ],
)
def test_the_audit_finds_missing_repeated_and_unknown_samples(damage):
    manifest, splits = split(plain_rows())
    assert failures(manifest, splits) == set()
    assert "coverage" in failures(manifest, damage(splits))


def test_the_hash_follows_the_labels():
    manifest, splits = split(plain_rows())
    relabelled = manifest.with_columns(pl.col("label").reverse())
    assert split_hash(relabelled, splits, CLASSES) != split_hash(manifest, splits, CLASSES)
