"""Samples that share any relation form one component, which no split may divide."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from bench.spec.text import fold, keyword, whole_number

RELATIONS = ("patient", "lesion", "field", "pixels", "near_duplicate")


def patient_key(patient: str) -> str:
    """Equal for ids that differ only in case, spaces, leading zeros or a final full stop."""
    key = whole_number(keyword(patient).replace(" ", ""))
    return re.sub(r"(?<!\d)0+(?=\d)", "", key)


def _id_key(name: str) -> str:
    return whole_number(fold(name))


def relation_keys(samples: pl.DataFrame, relation: str) -> list[str | None]:
    """Two samples are related where their keys are equal and not None."""
    if relation == "near_duplicate" and relation not in samples.columns:
        return [None] * len(samples)  # a manifest from before the search, as the audit then says
    values = samples[relation].to_list()
    key = patient_key if relation == "patient" else _id_key
    keys = {value: key(value) for value in set(values) if value is not None}
    return [keys.get(value) for value in values]


def linked_groups(links: Iterable[Sequence[str]]) -> dict[str, str]:
    """For each name in these pairs, the first name that it is linked to, directly or not."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while parent.setdefault(name, name) != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    for pair in links:
        lower, higher = sorted(map(root, pair))
        parent[higher] = lower
    return {name: root(name) for name in parent}


def find_components(samples: pl.DataFrame) -> list[str | None]:
    """Each sample's component, named after its first patient so that row order does not matter."""
    patients, links = samples["patient"].to_list(), set()
    for relation in RELATIONS:
        first_holder: dict[str, str] = {}
        for patient, key in zip(patients, relation_keys(samples, relation), strict=True):
            if patient is not None and key is not None:
                links.add((patient, first_holder.setdefault(key, patient)))
    components = linked_groups(links)
    return [components.get(patient) for patient in patients]


def ids_across_patients(samples: pl.DataFrame, relation: str) -> list[tuple[str, list[str]]]:
    """The ids of a relation that join several patients, with those patients; largest first."""
    keys = pl.Series(relation_keys(samples, relation), dtype=pl.String)
    if keys.is_null().all():
        return []
    shared = (
        samples.with_columns(key=keys)
        .drop_nulls(["key", "patient"])
        .group_by("key")
        .agg(id=pl.col(relation).min(), patients=pl.col("patient").unique().sort())
        .filter(pl.col("patients").list.len() > 1)
        .sort(pl.col("patients").list.len(), "id", descending=[True, False])
    )
    return shared.select("id", "patients").rows()
