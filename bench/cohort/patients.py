"""Reconciles a cohort with an optional table of its patients. It changes no score."""

from pathlib import Path

import polars as pl

from bench.cohort.relations import patient_key, relation_keys
from bench.cohort.tables import read_table
from bench.spec.errors import BenchError
from bench.spec.params import Cohort

NO_IMAGES = "in the table of patients, but has no images"
NOT_LISTED = "its patient is not in the table of patients"


def read_patients(table: Path, cohort: Cohort) -> list[str]:
    rows = read_table(table, {"patient": cohort.columns.get("patient", "patient")}, ["patient"])
    if not (patients := {row["patient"] for row in rows.values() if row}):
        raise BenchError(f"{table}: it lists no patients. Fill it in, or remove cohort.patients.")
    return sorted(patients)


def reconcile(manifest: pl.DataFrame, patients: list[str]) -> pl.DataFrame:
    """Fills in `patient_listed`, and adds a row with no sample for each patient without images."""
    listed, keys = (
        {patient_key(each): each for each in patients},
        relation_keys(manifest, "patient"),
    )
    manifest = manifest.with_columns(
        patient_listed=pl.Series([key and key in listed for key in keys], dtype=pl.Boolean)
    ).with_columns(
        pl.col("reason").fill_null(pl.when(~pl.col("patient_listed")).then(pl.lit(NOT_LISTED)))
    )
    absent = [
        {"patient": listed[key], "patient_listed": True, "allowed": []}
        | {"status": "excluded", "reason": NO_IMAGES}
        for key in sorted(listed.keys() - set(keys))
    ]
    return manifest.vstack(pl.DataFrame(absent, schema=manifest.schema))
