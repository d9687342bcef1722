"""UBC-OCEAN: `train.csv`, and `train_images/<image_id>.png`. It names no patients."""

from dataclasses import replace
from pathlib import Path

from bench.cohort.manifest import YES_NO
from bench.cohort.recipes.listed import SlidesByName, read_listing
from bench.cohort.rows import Row
from bench.images.sources import is_image
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.spec.text import fold, whole_number

_HEADERS = {"sample": "image_id", "label": "label", "is_tma": "is_tma"}
_TMA = "a tissue microarray (cohort.keep_tma keeps them)"


def read_rows(table: Path, paths: list[str], cohort: Cohort) -> list[Row]:
    images = list(filter(is_image, paths))
    # Other folders may hold masks or test images of the same names.
    in_place = [path for path in images if "train_images" in path.split("/")]
    slides = SlidesByName(in_place or [path for path in images if "/" not in path])
    rows, problems = [], []
    for where, cells in read_listing(table, _HEADERS, cohort).items():
        answer = cells.pop("is_tma", "")
        if (tma := YES_NO.get(fold(answer))) is None:
            problems.append(f'{where}: is_tma "{answer}" is neither true nor false. Correct it.')
        row = Row(where, **cells, excluded=_TMA if tma and not cohort.keep_tma else None)
        name = row.sample and whole_number(row.sample)
        rows.append(replace(row, sample=name, path=slides.find(name), patient=row.patient or name))
    if problems:
        raise BenchError.listing(problems)
    return rows
