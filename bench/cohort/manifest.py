"""The manifest: every row found, with its classes, its component and its status."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from bench.cohort.labels import Labels
from bench.cohort.relations import find_components, linked_groups, relation_keys
from bench.cohort.rows import Row
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.spec.text import fold, keyword, plain_number

SCHEMA: dict[str, Any] = {
    "sample": pl.String,
    "path": pl.String,
    "patient": pl.String,
    "component": pl.String,
    "site": pl.String,
    "lesion": pl.String,
    "field": pl.String,
    "canonical": pl.Boolean,
    "allowed": pl.List(pl.Int64),
    "label": pl.Int64,
    "status": pl.String,
    "reason": pl.String,
    "mpp": pl.Float64,
    "kind": pl.String,
    "sha256": pl.String,
    "pixels": pl.String,
    "near_duplicate": pl.String,
    "patient_listed": pl.Boolean,
}
YES_NO = dict.fromkeys(
    ("true", "yes", "y", "t", "1", "1.0", "wahr", "vrai", "verdadero"), True
) | dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "falsch", "faux", "falso"), False)
# In a column that only relates samples, these mean "none", not a lesion named NA.
NOT_GIVEN = ("na", "n/a", "#n/a", "nan", "none", "null", "-")
NO_ID = re.compile(r"\W*|#?n/a|#[a-z/0]+[!?]|unknown|missing")  # `NA` can be an id
_MPP_UNIT = re.compile(r"\s*[uµμ]m(/px|/pixel)?$")
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+[1-9]\d")


def patient_fault(patient: str) -> str | None:
    if NO_ID.fullmatch(fold(patient)):
        given = f' ("{patient}")' if patient else ""
        return f"the patient is missing{given}. Fill it in: it is never guessed."
    if _ROUNDED_ID.fullmatch(patient):
        return (
            f'the patient "{patient}" is a long number that a spreadsheet has cut short. '
            "Format the column as text, and enter the ids again."
        )
    return None


def reason_to_exclude(row: Row, cohort: Cohort) -> str | None:
    if not row.excluded and row.label and fold(row.label) in map(fold, cohort.ignore_labels):
        return f'"{row.label}" is not among the classes (cohort.ignore_labels)'
    return row.excluded


def build_manifest(
    rows: list[Row], cohort: Cohort, copies: Iterable[Sequence[str]] = ()
) -> pl.DataFrame:
    """Sorted by sample. Raises one error that lists every row with a problem.

    `copies` are the pixel hashes of pairs of near-duplicates.
    """
    labels, groups = Labels(cohort), linked_groups(copies)
    first_with_id: dict[str | None, Row] = {}
    records, problems = [], []
    read = [(row, *_read_row(row, cohort, labels)) for row in rows]
    marked = {record["field"] for row, record, _ in read if row.canonical and record["canonical"]}
    for row, record, faults in read:
        if not row.canonical and record["field"] and record["field"] in marked:
            faults.append("canonical is empty, and true elsewhere in its field. Say true or false.")
        first = first_with_id.setdefault(row.sample, row)
        if row.sample and first is not row:
            faults.append(
                f'sample "{row.sample}" is also in {first.where}. '
                "Remove one, or give each its own id in a `sample` column."
            )
        records.append(record | {"near_duplicate": groups.get(row.pixels or "")})
        problems += [f"{row.where}: {fault}" for fault in faults]
    if problems:
        raise BenchError.listing(problems)
    manifest = pl.from_dicts(records, schema=SCHEMA).sort("sample")
    return manifest.with_columns(component=pl.Series(find_components(manifest), dtype=pl.String))


def scored_samples(manifest: pl.DataFrame) -> pl.DataFrame:
    """The samples that are split and scored, in the order that every array follows."""
    return manifest.filter(status="hard").sort("sample")


def focus_samples(manifest: pl.DataFrame) -> pl.DataFrame:
    """The images of each field that has another focus, with the field as `series`."""
    return (
        manifest.with_columns(series=pl.Series(relation_keys(manifest, "field"), dtype=pl.String))
        .filter(pl.col("status") != "excluded", pl.col("series").is_not_null())
        .filter((pl.col("status") == "view").any().over("series"))
        .select("sample", "patient", "component", "series")
    )


def _read_row(row: Row, cohort: Cohort, labels: Labels) -> tuple[dict[str, Any], list[str]]:
    canonical = YES_NO.get(keyword(row.canonical or "true"))
    record: dict[str, Any] = vars(row) | {
        "canonical": canonical,
        "allowed": [],
        "label": None,
        "mpp": None,
    }
    for relation in ("lesion", "field"):
        if fold(record[relation] or "-") in NOT_GIVEN:
            record[relation] = None
        elif relation in cohort.numbered_per_patient:
            record[relation] = f"{row.patient}/{record[relation]}"
    faults = (
        [] if row.sample else ["there is no sample id or path. Fill one in, or remove the row."]
    )
    if reason := reason_to_exclude(row, cohort):
        return record | {"status": "excluded", "reason": reason}, faults

    if fault := patient_fault(row.patient or ""):
        faults.append(fault)
    if row.problem:
        faults.append(f'image "{row.path}" {row.problem}')
    if canonical is None:
        faults.append(f'canonical "{row.canonical}" is neither true nor false. Correct it.')
    if fold(row.mpp or "-") not in NOT_GIVEN:
        record["mpp"] = positive_number(str(row.mpp))
        if record["mpp"] is None:
            faults.append(f'mpp "{row.mpp}" is not a positive number. Correct or empty it.')
    if row.label:
        try:
            record["allowed"] = labels.allowed(row.label)
        except ValueError as error:
            faults.append(str(error))
    elif canonical:
        faults.append(f"the label is missing. Give one of {', '.join(cohort.classes)}.")

    allowed = record["allowed"]
    record["label"] = allowed[0] if len(allowed) == 1 else None
    if not canonical:
        reason = "another focus of its field" if record["field"] else "marked as not canonical"
        return record | {"status": "view", "reason": reason}, faults
    if len(allowed) > 1:
        return record | {"status": "partial", "reason": "its label allows several classes"}, faults
    return record | {"status": "hard"}, faults


def positive_number(text: str) -> float | None:
    try:
        number = float(_MPP_UNIT.sub("", plain_number(text)).replace(",", "."))
    except ValueError:
        return None
    return number if 0 < number < math.inf else None
