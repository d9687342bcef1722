"""Samples that share any relation form one component, which no split may divide."""

import re

import polars as pl

from bench.spec.text import fold

RELATIONS = ("patient", "lesion", "field", "pixels")


def patient_key(patient: str) -> str:
    """Equal for ids that differ only in case, spaces or leading zeros."""
    key = re.sub(r"^(\d+)\.0$", r"\1", fold(patient).replace(" ", ""))
    return re.sub(r"(?<!\d)0+(?=\d)", "", key)


def relation_keys(samples: pl.DataFrame, relation: str) -> list[str | None]:
    """Two samples are related where their keys are equal and not None."""
    values = samples[relation].to_list()
    key = patient_key if relation == "patient" else fold
    keys = {value: key(value) for value in set(values) if value is not None}
    return [keys.get(value) for value in values]


def find_components(samples: pl.DataFrame) -> list[str | None]:
    """Each sample's component, named after its first patient so that row order does not matter."""
    patients = samples["patient"].to_list()
    parent = {patient: patient for patient in patients if patient is not None}

    def root(patient: str) -> str:
        while parent[patient] != patient:
            parent[patient] = parent[parent[patient]]
            patient = parent[patient]
        return patient

    for relation in RELATIONS:
        first_holder: dict[str, str] = {}
        for patient, key in zip(patients, relation_keys(samples, relation), strict=True):
            if patient is not None and key is not None:
                lower, higher = sorted((root(patient), root(first_holder.setdefault(key, patient))))
                parent[higher] = lower
    return [None if patient is None else root(patient) for patient in patients]


def ids_across_patients(samples: pl.DataFrame, relation: str) -> list[tuple[str, list[str]]]:
    """The ids of a relation that join several patients, with those patients; largest first."""
    shared = (
        samples.with_columns(key=pl.Series(relation_keys(samples, relation), dtype=pl.String))
        .drop_nulls(["key", "patient"])
        .group_by("key")
        .agg(id=pl.col(relation).min(), patients=pl.col("patient").unique().sort())
        .filter(pl.col("patients").list.len() > 1)
        .sort(pl.col("patients").list.len(), "id", descending=[True, False])
    )
    return shared.select("id", "patients").rows()
