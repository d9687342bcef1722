"""EBHI-Seg (Shi, Hu, Li et al., doi:10.6084/m9.figshare.21540159.v1): `<class>/image/<name>`."""

import re

from bench.cohort.rows import Row


def read_names(paths: list[str]) -> list[Row]:
    return [_read_name(path) for path in paths]


def _read_name(path: str) -> Row:
    label, kind, name = ["", "", *path.split("/")][-3:]
    # It looks like an accession number, and the letters before it vary. No source confirms it.
    digits = re.search(r"\d+", name)
    patient = digits[0] if digits else None
    excluded = None
    if kind.lower() == "label":
        excluded = "a segmentation mask"
    elif kind.lower() != "image" or not label:
        excluded = "not in a <class>/image folder"
    elif not patient:
        excluded = "no patient number in the name"
    return Row(path, path, path, patient, None if excluded else label, excluded=excluded)
