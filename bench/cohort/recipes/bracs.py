"""BRACS (Brancati et al. 2022): `BRACS.xlsx`, and slides named `BRACS_264.svs` in any folder."""

from dataclasses import replace
from pathlib import Path

from bench.cohort.recipes.listed import SlidesByName, read_listing
from bench.cohort.rows import Row
from bench.images.sources import has_slide_suffix
from bench.spec.params import Cohort
from bench.spec.text import fold

_HEADERS = {"sample": "WSI Filename", "patient": "Patient Id", "label": "WSI label"}
# Benign, atypical and malignant.
_GROUPS = {"BT": ("n", "pb", "udh"), "AT": ("fea", "adh"), "MT": ("dcis", "ic")}


def read_rows(table: Path, paths: list[str], cohort: Cohort) -> list[Row]:
    slides = SlidesByName(
        path for path in paths if has_slide_suffix(path) or path.lower().endswith((".tif", ".tiff"))
    )
    classes = set(map(fold, cohort.classes))
    groups = {each: name for name in _GROUPS if fold(name) in classes for each in _GROUPS[name]}
    rows = [Row(where, **cells) for where, cells in read_listing(table, _HEADERS, cohort).items()]
    return [
        replace(
            row, path=slides.find(row.sample), label=groups.get(fold(row.label or ""), row.label)
        )
        for row in rows
    ]
