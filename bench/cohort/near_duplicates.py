"""Names the pairs that a search of the images found, and settles which of them are joined."""

from typing import Any

import polars as pl

from bench.cohort.manifest import NOT_GIVEN
from bench.cohort.relations import patient_key
from bench.cohort.rows import Row
from bench.spec.errors import SettingsError, suggestion
from bench.spec.params import Cohort
from bench.spec.text import fold

MATCH: dict[str, Any] = {
    "shared": pl.Float64,
    "agreement": pl.Float64,
    "mirrored": pl.Boolean,
    "rotation": pl.Int64,
}
FOUND = dict.fromkeys(("pixels", "other_pixels"), pl.String) | MATCH
_NAMED = (
    dict.fromkeys(("sample", "other", "patient", "other_patient", "status"), pl.String)
    | dict.fromkeys(("across_patients", "same_field"), pl.Boolean)
    | FOUND
)
JOINED, REPORTED, DISMISSED = "joined", "reported", "dismissed"


def name_pairs(found: pl.DataFrame, rows: list[Row], cohort: Cohort) -> pl.DataFrame:
    """Those across patients first. Of samples with the same pixels, the first stands for all."""
    holders = {row.pixels: row for row in sorted(rows, key=lambda r: r.sample or "", reverse=True)}
    dismissed, status = _dismissed(rows, cohort), JOINED
    if cohort.near_duplicates == "report":
        status = REPORTED
    records = []
    for pair in found.iter_rows(named=True):
        one, other = holders.get(pair["pixels"]), holders.get(pair["other_pixels"])
        if not (one and other):  # a clone without the images has since left one out
            continue
        across = patient_key(one.patient or "") != patient_key(other.patient or "")
        field = fold(one.field or "-")
        same_field = not across and field not in NOT_GIVEN and field == fold(other.field or "-")
        records.append(
            pair
            | {"sample": one.sample, "patient": one.patient}
            | {"other": other.sample, "other_patient": other.patient}
            | {
                "status": DISMISSED
                if frozenset((one.pixels, other.pixels)) in dismissed
                else status
            }
            | {"across_patients": across, "same_field": same_field}
        )
    return pl.from_dicts(records, schema=_NAMED).sort(
        ~pl.col("across_patients"), -pl.col("shared"), "sample", "other"
    )


def unexpected(pairs: pl.DataFrame) -> pl.DataFrame:
    """The pairs to show a person, who knows already that a focus series is of one field."""
    return pairs.filter(pl.col("status") != DISMISSED, ~pl.col("same_field"))


def _dismissed(rows: list[Row], cohort: Cohort) -> set[frozenset[str | None]]:
    pixels = {row.sample: row.pixels for row in rows if row.sample}
    if unknown := sorted({name for pair in cohort.not_copies for name in pair} - pixels.keys()):
        raise SettingsError.listing(
            [
                f'params.yaml: cohort.not_copies: there is no sample "{name}".'
                f"{suggestion(name, pixels) or ' Correct it, or remove its pair.'}"
                for name in unknown
            ]
        )
    return {frozenset(pixels[name] for name in pair) for pair in cohort.not_copies}
