"""Checks of published splits, as they were published. Each names all that it finds."""

from collections.abc import Iterator, Sequence

import polars as pl

from bench.cohort.relations import relation_keys
from bench.spec.phrases import counted
from bench.splits.checks import Check, verdict
from bench.splits.published import ROLES, Published


def listing_checks(samples: pl.DataFrame, splits: Sequence[Published]) -> list[Check]:
    """Whether the splits and the table speak of the same samples."""
    known, listed = set(samples["sample"]), set().union(*(each.samples for each in splits))
    unknown = sorted({given for each in splits for given in each.unknown} | (listed - known))
    listed_as = " and ".join(dict.fromkeys(each.listed_as for each in splits))
    sizes = "; ".join(
        f"{each.name}: "
        + ", ".join(f"{len(each.members[role]):,} {role}" for role in ROLES if role in each.members)
        for each in splits
    )
    one_sided = [each.name for each in splits if len(each.members) < 2]
    return [
        verdict("splits", "fail", one_sided, "under two of train, val and test in", "", True)
        if one_sided
        else Check("splits", "pass", len(splits), sizes),
        verdict(
            "unknown_ids",
            "fail",
            unknown,
            "in a split, but not one of the table's ids",
            f"the splits list {listed_as}, all in the table",
            in_full=True,
        ),
    ]


def unassigned(samples: pl.DataFrame, splits: Sequence[Published]) -> Check:
    left = sorted(set(samples["sample"]).difference(*(each.samples for each in splits)))
    return verdict("unassigned", "warn", left, "in no split", "every sample is in a split", True)


def crossings(samples: pl.DataFrame, splits: Sequence[Published], relation: str) -> Check:
    """Each split is checked alone, since one fold's test set is another's training set."""
    found, lines = set(), []
    for split, held in zip(splits, _held(samples, splits, relation), strict=True):
        for a, b in (("train", "test"), ("train", "val"), ("val", "test")):
            if both := sorted(held[a] & held[b]):
                place = f"{split.name}, " * (len(splits) > 1)
                lines.append(f"{place}{len(both):,} in {a} and {b}: {_quoted(both)}")
                found.update(both)
    if found:
        return Check(relation, "fail", len(found), "; ".join(lines))
    what = "image" if relation == "pixels" else relation
    return Check(relation, "pass", 0, f"no {what} is in two of train, val and test")


def seen_in_training(samples: pl.DataFrame, splits: Sequence[Published]) -> Iterator[Check]:
    """The share of the test set that a leak reaches; nothing where there is none."""
    held = _held(samples, splits, "patient")
    seen = sorted(set().union(*(each["train"] & each["test"] for each in held)))
    tested = counted(len(set().union(*(each["test"] for each in held))), "test patient")
    if seen:
        meaning = f"{len(seen):,} of {tested} also in train"
        yield Check("test_patients", "fail", len(seen), f"{meaning}: {_quoted(seen)}")


def _held(
    samples: pl.DataFrame, splits: Sequence[Published], relation: str
) -> list[dict[str, set[str]]]:
    """For each split and role, the patients, lesions or the like that it holds, by name."""
    exact = relation in ("sample", "component")
    keys = samples[relation] if exact else relation_keys(samples, relation)
    named = samples.with_columns(key=pl.Series(keys, dtype=pl.String)).drop_nulls("key")
    if relation in ("pixels", "near_duplicate"):
        shown = pl.col("sample").unique().sort().str.join(" = ")
    else:
        shown = pl.col(relation).min()
    named = named.select("sample", name=shown.over("key"))
    return [
        {
            role: set(named.filter(pl.col("sample").is_in(each.members.get(role, [])))["name"])
            for role in ROLES
        }
        for each in splits
    ]


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
