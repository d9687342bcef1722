"""Rechecks stored splits against the stored manifest. It trusts nothing that drew them."""

import polars as pl

from bench.cohort.manifest import NOT_GIVEN, scored_samples
from bench.cohort.relations import RELATIONS, ids_across_patients, relation_keys
from bench.compute.files import digest
from bench.spec.errors import BenchError
from bench.spec.phrases import counted, first_few
from bench.spec.protocol import Scheme
from bench.spec.text import fold
from bench.splits.adopted_audit import adopted_classes, adopted_coverage
from bench.splits.checks import Check, verdict
from bench.splits.folds import Splits
from bench.splits.gate import trainable_samples
from bench.splits.gate_audit import audit_gate
from bench.splits.site_audit import audit_sites, audit_training_classes
from bench.splits.sites import site_names

_FOLD = ["repeat", "fold"]


def audit(
    manifest: pl.DataFrame, splits: pl.DataFrame, classes: list[str], scheme: Scheme = "patient"
) -> list[Check]:
    # A fold's parts are its test set, each of its inner folds, and any samples that only train.
    parts = splits.with_columns(
        part=pl.when(role="test")
        .then(pl.lit("test"))
        .otherwise(("inner " + _text("inner_fold")).fill_null("train"))
    )
    scored = scored_samples(manifest)
    coverage = (adopted_coverage if scheme == "published" else _coverage)(scored, splits)
    class_check = {
        "patient": _classes,
        "site": audit_training_classes,
        "published": adopted_classes,
    }
    sound = coverage.status == "pass"
    return [
        *(_crossings(manifest, parts, relation) for relation in (*RELATIONS, "component")),
        *(audit_sites(manifest, parts) if scheme == "site" else ()),
        coverage,
        class_check[scheme](manifest, parts, classes),
        _joined_patients(manifest),
        *_doubtful_patients(manifest),
        _duplicates(manifest),
        *_patient_table(manifest),
        _not_scored(manifest),
        *(
            audit_gate(manifest, Splits.from_frame(splits, scored["sample"]), scheme)
            if sound
            else ()
        ),
    ]


def require_pass(checks: list[Check]) -> None:
    failed = [f"the audit failed, {c.check}: {c.detail}" for c in checks if c.status == "fail"]
    if failed:
        raise BenchError.listing([*failed, "Draw the splits again: `dvc repro --force splits`."])


def split_hash(
    manifest: pl.DataFrame, splits: pl.DataFrame, classes: list[str], scheme: Scheme = "patient"
) -> str:
    """Covers the folds, and the patients, labels and any sites that they were drawn for."""
    samples = scored_samples(manifest).select("sample", "patient", "component", "label")
    covered: list[object] = [classes, samples.write_csv(), splits.sort(splits.columns).write_csv()]
    if scheme == "site":
        trainable = trainable_samples(manifest)
        covered.append(trainable.select("sample", site_names(trainable)).write_csv())
    if len(partial := manifest.filter(status="partial")):  # some candidates train on them
        covered.append(partial.sort("sample").select("sample", "component", "allowed").rows())
    return digest(covered)


def _crossings(manifest: pl.DataFrame, parts: pl.DataFrame, relation: str) -> Check:
    keys = manifest[relation] if relation == "component" else relation_keys(manifest, relation)
    shown = "sample" if relation in ("pixels", "near_duplicate") else relation
    related = manifest.select("sample", key=pl.Series(keys, dtype=pl.String), shown=shown)
    crossing = (
        parts.join(related.drop_nulls("key"), on="sample")
        .group_by(*_FOLD, "key")
        .agg(pl.col("part").n_unique(), pl.col("shown").min())
        .filter(pl.col("part") > 1)
        .sort("key", *_FOLD)
        .unique("key", keep="first", maintain_order=True)
    )
    found = [
        f'"{row["shown"]}" (repeat {row["repeat"]}, fold {row["fold"]})'
        for row in crossing.iter_rows(named=True)
    ]
    what = {"pixels": "identical image", "field": "field or focus series"}.get(relation, relation)
    clean = f"no {what} crosses an outer or inner boundary"
    if related["key"].is_null().all():
        given = "images" if relation == "pixels" else relation
        clean = f"nothing to check: the cohort gives no {given}"
        if relation == "near_duplicate":
            clean = "nothing to check: no near-duplicates are joined"
    return verdict(relation, "fail", found, "on both sides of a boundary", clean)


def _coverage(samples: pl.DataFrame, splits: pl.DataFrame) -> Check:
    repeats, folds = splits["repeat"].n_unique(), splits["fold"].n_unique()
    test = pl.col("role") == "test"
    well_formed = (test & pl.col("inner_fold").is_null()) | (
        (pl.col("role") == "train") & (pl.col("inner_fold") >= 0)
    )
    sound = splits.group_by("sample").agg(
        sound=(pl.len() == repeats * folds)
        & (pl.struct(_FOLD).n_unique() == repeats * folds)
        & (test.sum() == repeats)
        & (pl.col("repeat").filter(test).n_unique() == repeats)
        & well_formed.fill_null(False).all()
    )
    scored = set(samples["sample"])
    wrong = (scored | set(sound["sample"])) - (scored & set(sound.filter("sound")["sample"]))
    clean = f"each of {counted(len(scored), 'sample')} is tested once in each repeat"
    return verdict("coverage", "fail", sorted(wrong), "not split as the manifest requires", clean)


def _classes(manifest: pl.DataFrame, parts: pl.DataFrame, classes: list[str]) -> Check:
    held = parts.join(manifest, on="sample").group_by(*_FOLD, "part").agg(pl.col("label").unique())
    found = [
        f'"{name}" (repeat {repeat}, fold {fold}, {part})'
        for repeat, fold, part, labels in held.sort(*_FOLD, "part").iter_rows()
        for k, name in enumerate(classes)
        if k not in labels
    ]
    return verdict("classes", "fail", found, "missing", "every fold has every class")


def _joined_patients(manifest: pl.DataFrame) -> Check:
    causes = {
        "patient": "alike ids",
        "pixels": "identical images",
        "near_duplicate": "near-duplicates",
    }
    found = [
        f"{first_few(patients, 3).replace(', ', ' + ')} "
        f"({causes.get(relation, f'{relation} {shared}')})"
        for relation in RELATIONS
        for shared, patients in ids_across_patients(manifest, relation)
    ]
    clean = "no relation joins two patients"
    return verdict("joined_patients", "warn", list(dict.fromkeys(found)), "kept together", clean)


def _doubtful_patients(manifest: pl.DataFrame) -> list[Check]:
    found = sorted(
        each for each in set(manifest["patient"].drop_nulls()) if fold(each) in NOT_GIVEN
    )
    meaning = "taken as an id; if it means a missing patient, fill that in"
    return [verdict("doubtful_patients", "warn", found, meaning, "")] if found else []


def _duplicates(manifest: pl.DataFrame) -> Check:
    copies = (
        manifest.drop_nulls("pixels")
        .group_by("pixels")
        .agg(pl.col("sample").sort(), labels=pl.col("label").drop_nulls().n_unique())
        .filter(pl.col("sample").list.len() > 1)
    )
    found = sorted(
        " = ".join(samples[:3]) + (" (labels differ)" if labels > 1 else "")
        for _, samples, labels in copies.iter_rows()
    )
    clean = "no two images have the same pixels"
    if manifest["pixels"].is_null().all():
        clean = "nothing to check: the cohort gives no images"
    return verdict("duplicates", "warn", found, "same pixels, kept together", clean)


def _patient_table(manifest: pl.DataFrame) -> list[Check]:
    if manifest["patient_listed"].is_null().all():
        return []
    absent = manifest.filter(pl.col("sample").is_null())["patient"].to_list()
    unlisted = manifest.filter(~pl.col("patient_listed"))["sample"].to_list()
    return [
        verdict("patients_without_images", "warn", absent, "listed only", "all have images"),
        verdict("images_without_patient", "warn", unlisted, "patient not listed", "all are listed"),
    ]


def _not_scored(manifest: pl.DataFrame) -> Check:
    reasons = manifest.filter(pl.col("status") != "hard")["reason"].value_counts().sort("reason")
    detail = "; ".join(f"{count:,}: {reason}" for reason, count in reasons.iter_rows())
    return Check("not_scored", "pass", int(reasons["count"].sum()), detail or "every row is scored")


def _text(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String)
