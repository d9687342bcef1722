"""The audit's checks of stored splits that were published, and so need not test every sample."""

import polars as pl

from bench.spec.phrases import counted
from bench.splits.checks import Check, verdict

_FOLD = ["repeat", "fold"]


def adopted_coverage(samples: pl.DataFrame, splits: pl.DataFrame) -> Check:
    test, inner = pl.col("role") == "test", pl.col("inner_fold")
    well_formed = (test & inner.is_null()) | (
        (pl.col("role") == "train") & (inner.fill_null(0) >= 0)
    )
    repeats = splits["repeat"].n_unique()
    tests = pl.col("repeat").filter(test)
    sound = splits.group_by("sample").agg(
        sound=(pl.struct(_FOLD).n_unique() == pl.len())
        & (~test.any() | ((tests.len() == repeats) & (tests.n_unique() == repeats)))
        & well_formed.fill_null(False).all()
    )
    tested = splits.filter(test).join(samples.select("sample", "component"), "sample")
    divided = tested.filter(pl.col("fold").n_unique().over("repeat", "component") > 1)
    wrong = set(sound.filter(~pl.col("sound"))["sample"]) | set(divided["sample"])
    wrong |= set(sound["sample"]) - set(samples["sample"])
    clean = (
        f"{tested['sample'].n_unique():,} of {counted(len(samples), 'sample')} are tested, "
        "once in each repeat"
    )
    meaning = "unknown, or not tested once in each repeat along with its component"
    return verdict("coverage", "fail", sorted(wrong), meaning, clean)


def adopted_classes(manifest: pl.DataFrame, parts: pl.DataFrame, classes: list[str]) -> Check:
    """A test fold may lack a class, since a repeat's test folds are scored together."""
    testing = pl.col("part") == "test"
    place = (
        pl.when(testing)
        .then(pl.format("repeat {}, test", "repeat"))
        .otherwise(pl.format("repeat {}, fold {}, {}", "repeat", "fold", "part"))
    )
    held = parts.join(manifest, on="sample").group_by(place=place).agg(pl.col("label").unique())
    found = [
        f'"{name}" ({where})'
        for where, labels in held.sort("place").iter_rows()
        for k, name in enumerate(classes)
        if k not in labels
    ]
    clean = "every training and validation set, and each repeat's tests, have every class"
    return verdict("classes", "fail", found, "missing", clean)
