import numpy as np
import polars as pl
import pytest

from bench.cohort.manifest import build_manifest, scored_samples
from bench.cohort.rows import Row
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.spec.protocol import Protocol
from bench.splits.adoption import Adoption
from bench.splits.audit import audit, require_pass
from bench.splits.folds import Splits
from bench.splits.gate import unseen_folds, with_partial_samples
from bench.splits.published import Published, grouped

CLASSES = ["a", "b"]
NAMES = [f"s{at:03}" for at in range(120)]  # three to a patient
ROWS = [
    Row("", name, patient=f"p{at // 3}", label=CLASSES[at // 3 % 2])
    for at, name in enumerate(NAMES)
]
PARTIAL = [Row("", f"x{at}", patient=f"p{at}", label="a|b") for at in (0, 25, 39)]
MANIFEST = build_manifest(ROWS + PARTIAL, Cohort(table="t", classes=CLASSES))
SCORED = scored_samples(MANIFEST)


def split(role_of):
    pairs = ((role_of(at), name) for at, name in enumerate(NAMES))
    return Published("s.csv", grouped(pair for pair in pairs if pair[0]), [], "samples")


def single(at):
    return "train" if at < 60 else "val" if at < 90 else "test"


def folds(fold_of, count=4):
    return [split(lambda at, k=k: "test" if fold_of(at) == k else "train") for k in range(count)]


def adopt(published, **asked):
    protocol = Protocol(splits=asked)
    splits = Adoption(MANIFEST, published, CLASSES, protocol, protocol.splits).splits()
    stored = splits.to_frame(SCORED["sample"])
    require_pass(audit(MANIFEST, stored, CLASSES, "published"))
    assert (Splits.from_frame(stored, SCORED["sample"]).roles == splits.roles).all()
    return splits


def test_a_single_split_validates_on_its_own_set_and_leaves_unlisted_samples_out():
    splits = adopt([split(lambda at: None if at in (3, 4, 5) else single(at))])
    [inner], [outer], train = splits.inner(), splits.outer(), [0, 1, 2, *range(6, 60)]
    assert [each.tolist() for each in inner] == [train, [*range(60, 90)]]
    assert [each.tolist() for each in outer] == [[*train, *range(60, 90)], [*range(90, 120)]]
    _, gated = with_partial_samples(MANIFEST, splits)
    assert [
        part.train[part.train >= 120].tolist() for part in (*gated.inner(), *gated.outer())
    ] == [
        [120],
        [120, 121],
    ]
    unseen = unseen_folds(MANIFEST, splits, MANIFEST.filter(status="partial"))
    assert unseen["sample"].to_list() == ["x39"]


def test_folds_are_kept_and_inner_ones_drawn():
    splits = adopt(folds(lambda at: at // 30) + folds(lambda at: at // 6 % 4))
    assert (splits.roles.shape, splits.inner_folds) == ((2, 4, 120), 3)
    assert splits.outer()[1].held_out.tolist() == [*range(30, 60)]
    assert adopt([split(single)], draw_inner=True).inner_folds == 3
    swapped = split(lambda at: "val" if at < 30 else "train" if at < 90 else "test")
    assert adopt([split(single), swapped]).roles.shape == (2, 1, 120)


def test_a_leak_is_refused_and_a_repair_follows_the_majority():
    leaky = [split(lambda at: {0: "test", 60: "train", 119: "train"}.get(at, single(at)))]
    with pytest.raises(BenchError, match=r'(?s)"p0", "p39".*"p20".*repair: true'):
        adopt(leaky)
    assert (adopt(leaky, repair=True).roles == adopt([split(single)]).roles).all()


@pytest.mark.parametrize("seed", range(3))
def test_repaired_folds_of_images_still_test_everyone_once(seed):
    dealt = np.random.default_rng(seed).integers(4, size=120)
    parts = adopt(folds(dealt.__getitem__), repair=True).outer()
    assert sorted(np.concatenate([part.held_out for part in parts])) == [*range(120)]
    assert not any(set(train // 3) & set(test // 3) for train, test in parts)


def test_test_sets_that_partly_overlap_are_refused():
    shifted = split(lambda at: "test" if 60 <= at < 102 else "train")
    with pytest.raises(BenchError, match="cannot be pooled"):
        adopt([split(single), shifted])


def test_a_validation_set_without_a_class_is_refused():
    lacking = split(lambda at: "train" if single(at) == "val" and at // 3 % 2 else single(at))
    with pytest.raises(BenchError, match=r'validation samples have no "b".*draw_inner'):
        adopt([lacking])


@pytest.mark.parametrize(
    ("sample", "column", "value"), [("s060", "inner_fold", None), ("s000", "role", "test")]
)
def test_the_stored_audit_catches_a_moved_sample(sample, column, value):
    stored = adopt([split(single)]).to_frame(SCORED["sample"])
    moved = pl.when(pl.col("sample") == sample).then(pl.lit(value)).otherwise(column).alias(column)
    with pytest.raises(BenchError, match="audit failed, patient"):
        require_pass(audit(MANIFEST, stored.with_columns(moved), CLASSES, "published"))
