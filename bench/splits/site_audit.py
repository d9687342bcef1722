"""The audit's checks where sites are held out. `parts` is the stored splits, with `part`."""

import polars as pl

from bench.spec.phrases import counted, first_few
from bench.splits.checks import Check, verdict
from bench.splits.sites import site_names

_FOLD = ["repeat", "fold"]


def audit_sites(manifest: pl.DataFrame, parts: pl.DataFrame) -> list[Check]:
    rows = manifest.filter(pl.col("status").is_in(["hard", "partial"]))
    rows = rows.select("sample", "component", "status", site_names(rows))
    # A partial sample is in no stored fold. It lies wherever its component does.
    places = parts.join(rows, on="sample").select(*_FOLD, "part", "component").unique()
    placed = places.join(rows, on="component")
    if unsited := sorted(set(placed.filter(pl.col("site").is_null())["sample"])):
        return [verdict("site", "fail", unsited, "no site is given for", "")]
    crossing = (
        placed.filter(pl.col("part").n_unique().over(*_FOLD, "site") > 1)
        .sort("site", *_FOLD)
        .unique("site", keep="first", maintain_order=True)
    )
    found = [
        f'"{site}" (repeat {repeat}, fold {fold})'
        for site, repeat, fold in crossing.select("site", *_FOLD).iter_rows()
    ]
    clean = "no site crosses an outer or inner boundary"
    return [verdict("site", "fail", found, "on both sides of a boundary", clean), _groups(placed)]


def audit_training_classes(
    manifest: pl.DataFrame, parts: pl.DataFrame, classes: list[str]
) -> Check:
    """A site may lack a class, so only training sets must have them all."""
    held = parts.join(manifest, on="sample").group_by(*_FOLD, "part").agg(pl.col("label").unique())
    expected, failed, warned, lacking = set(parts["part"]), [], [], 0
    for (repeat, fold), rows in held.sort(*_FOLD).group_by(*_FOLD, maintain_order=True):
        place, labels = f"repeat {repeat}, fold {fold}", dict(rows.select("part", "label").rows())
        failed += [f"every class ({place}, {part})" for part in sorted(expected - set(labels))]
        lacking += len(labels.pop("test", [])) < len(classes)
        for k, name in enumerate(classes):
            holders = [part for part in labels if k in labels[part]]
            if not holders:
                failed.append(f'"{name}" ({place}, training)')
            elif len(holders) == 1:
                warned.append(f'"{name}" ({place}, {holders[0]})')
    if failed:
        return verdict("classes", "fail", failed, "missing", "")
    clean = f"every training set has every class; {counted(lacking, 'test fold')} without one"
    return verdict("classes", "warn", warned, "missing from an inner training set", clean)


def _groups(placed: pl.DataFrame) -> Check:
    tested = placed.filter(part="test")
    folds = tested.group_by(_FOLD).agg(
        pl.col("site").unique().sort(),
        shared=pl.struct("component", "site").n_unique() > pl.col("component").n_unique(),
    )
    grouped = [
        f"{' + '.join(sites)} (fold {fold}, {'some share patients' if shared else 'for size'})"
        for _, fold, sites, shared in folds.sort(_FOLD).iter_rows()
        if len(sites) > 1
    ]
    detail = f"held out together: {first_few(grouped, len(grouped))}"
    return Check("site_groups", "pass", len(grouped), detail if grouped else "each site is a fold")
