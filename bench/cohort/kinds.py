"""Settles which of a cohort's images are slides."""

from dataclasses import replace

import polars as pl

from bench.cohort.manifest import NOT_GIVEN
from bench.cohort.rows import Row
from bench.images.sources import FIELD, FOLDER, SLIDE
from bench.spec.params import Cohort
from bench.spec.text import fold


def settle_kinds(rows: list[Row], cohort: Cohort) -> list[Row]:
    """Among slides, a small image is one too if it has an `mpp` or cannot be read.

    The first is then tiled at their scale. The second is reported once the others are encoded.
    """
    among_slides = any(row.kind == SLIDE for row in rows)

    def is_slide(row: Row) -> bool:
        like_one = bool(row.problem) or has_mpp(row)
        return row.kind == FIELD and (cohort.slides or (among_slides and like_one))

    return [replace(row, kind=SLIDE, problem=None) if is_slide(row) else row for row in rows]


def has_mpp(row: Row) -> bool:
    return fold(row.mpp or "-") not in NOT_GIVEN


def has_slides(samples: pl.DataFrame) -> bool:
    """A folder of tiles counts, since it stands for a slide."""
    return samples["kind"].is_in([SLIDE, FOLDER]).any()
