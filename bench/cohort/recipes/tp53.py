"""TP53-Precursor-Lesions (Gibbard et al., doi:10.7937/WQGC-AB10).

In `OCP107_3_top_29_count90-100.tif` the patient is OCP107, the specimen 3, the section top, the
index 29, and the lesion has 90 to 100 cells. The image of a field that carries its count is the
canonical one; the others show it at another focus.
"""

import re
from dataclasses import replace

from bench.cohort.rows import Row

_FIELD = re.compile(
    r"(?P<patient>OCP\d+)(?:_(?P<specimen>\d+))?_(?P<section>top|botto[mn])"
    r"(?:_?(?P<index>\d+)(?=[_.]|count))?",
    re.IGNORECASE,
)
_INTERVAL = r"\d+(?:-\d+|\+)?"
# A field with two lesions lists both: count12-20_100-150. A bare number there is a copy's suffix.
_COUNT = re.compile(rf"count({_INTERVAL}(?:[_,]\d+(?:-\d+|\+))*)", re.IGNORECASE)
_OTHER_STAIN = re.compile(r"_(Ki67|HE)[_.]", re.IGNORECASE)


def read_names(paths: list[str]) -> list[Row]:
    rows = [_read_name(path) for path in paths]
    counted = {row.field for row in rows if row.label}
    return [
        row
        if row.excluded or row.field in counted
        else replace(row, excluded="no image of this field has a count")
        for row in rows
    ]


def _read_name(path: str) -> Row:
    name = path.rpartition("/")[2]
    match = _FIELD.match(name)
    if not match:
        return Row(path, path, path, excluded="not named like OCP12_top_01_count12-20")
    patient = match["patient"].upper()
    section = "top" if match["section"].lower() == "top" else "bottom"
    index = match["index"] and str(int(match["index"]))
    field = "_".join(part for part in (patient, match["specimen"], section, index) if part)
    row = Row(path, path, path, patient, field=field, canonical="false")
    if stain := _OTHER_STAIN.search(name):
        return replace(row, excluded=f"another stain ({stain[1]})")
    if count := _COUNT.search(name):
        return replace(row, label=re.sub("[_,]", "|", count[1]), canonical="true")
    return row
