"""Whether a new image is of a kind and a scale that the model was trained on."""

from collections.abc import Sequence
from dataclasses import replace

from bench.cohort.kinds import has_mpp, settle_kinds
from bench.cohort.manifest import positive_number
from bench.cohort.rows import Row
from bench.exports.description import Description
from bench.images.sources import FIELD, FOLDER, SLIDE
from bench.spec.phrases import joined

_ONE = {FIELD: "a field", SLIDE: "a slide", FOLDER: "a folder of tiles"}
_MANY = {FIELD: "fields", SLIDE: "slides", FOLDER: "folders of tiles"}
_ANYWAY = "If its scale is right, add --any-scale"
MOST_SCALE_RATIO = 1.25


def settled(rows: Sequence[Row], about: Description, any_scale: bool) -> list[Row]:
    """Each image is read as it would be among the training images, whatever is beside it now."""
    cohort, training = about.cohort({}), [Row("", kind=kind) for kind in about.training.kinds]
    results = []
    for row in rows:
        mpp = positive_number(str(row.mpp)) if has_mpp(row) else None
        if has_mpp(row) and not mpp:
            row = replace(row, problem=f'has the mpp "{row.mpp}", which is no positive number')
        else:
            row = replace(row, mpp=str(mpp) if mpp else None)
        if not row.problem:
            [row, *_] = settle_kinds([row, *training * (row.kind == FIELD)], cohort)
            row = row if any_scale else replace(row, problem=_mismatch(row, mpp, about))
        results.append(row)
    return results


def _mismatch(row: Row, mpp: float | None, about: Description) -> str | None:
    kinds, scales = about.training.kinds, about.training.field_mpp
    if row.kind != FOLDER and all(view.scale(slide=False) for view in about.views):
        return None  # fields and slides alike are brought to one µm/px
    if row.kind not in kinds:
        remedy = _ANYWAY
        if row.kind == FIELD and SLIDE in kinds:
            remedy = "Give its µm/px (--mpp, or an `mpp` column) to have it read as a slide"
        trained = joined(_MANY[each] for each in kinds)
        return f"is {_ONE[str(row.kind)]}, and the model was trained on {trained}. {remedy}"
    if row.kind == FIELD and mpp and scales:
        low, high = scales
        if not low / MOST_SCALE_RATIO <= mpp <= high * MOST_SCALE_RATIO:
            trained = f"{low:g}" + f" to {high:g}" * (high > low)
            return (
                f"has {mpp:g} µm/px, and the model takes fields as they are, at {trained}. "
                "Resize it, or add --any-scale"
            )
    return None
