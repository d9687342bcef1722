"""The rows of a user's own label table."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from bench.cohort.kinds import has_mpp
from bench.cohort.manifest import build_manifest
from bench.cohort.rows import Row
from bench.cohort.tables import (
    COHORT_ADVICE,
    OPTION_ADVICE,
    Table,
    checking,
    find_table,
    header_key,
    open_table,
)
from bench.images.sources import is_litter
from bench.spec.errors import SettingsError
from bench.spec.params import COLUMNS, Cohort
from bench.spec.paths import Spellings
from bench.spec.text import fold

# Passing over a `lesion_id` would let a lesion cross a split, and nothing would say so.
_UNDER_LIKE_HEADERS = ("site", "lesion", "field", "canonical", "mpp")
_OF_NEW_SAMPLES = ("sample", "path", "patient", "label", "mpp")


def table_rows(path: Path, cohort: Cohort) -> list[Row]:
    required = {"patient": "patient", "label": "label"} | cohort.columns
    with checking(open_table(path, required, COHORT_ADVICE, partly=True)) as table:
        found = table.named(_headers(table, cohort, _UNDER_LIKE_HEADERS))
        if not any("path" in cells or "sample" in cells for cells in found.values()):
            raise SettingsError(
                f'{path}: there is no column "path" or "sample". Add one, or name its column with '
                "`--column path=HEADER` or `--column sample=HEADER` "
                "(cohort.columns in params.yaml)."
            )
        rows = [_row(f"{path.name}, row {number}", cells) for number, cells in found.items()]
        if table.problems:
            build_manifest(rows, cohort)  # for the problems of the other rows
    return rows


def new_rows(path: Path, cohort: Cohort, score: bool) -> tuple[list[Row], bool]:
    """The rows of a table that needs only ids, and whether they have labels to `score`."""
    named, ids = cohort.columns, {"path", "sample"}
    table = None if named else find_table(path, lambda keys: bool(keys & ids), partly=True)
    table = table or open_table(path, named or {"path": "path"}, OPTION_ADVICE, partly=True)
    # Passing over a `patient_id` would hide a patient whom the model was trained on.
    headers = _headers(table, cohort, ("patient", "mpp"))
    found = table.named({name: headers[name] for name in _OF_NEW_SAMPLES if name in headers})
    if score and any("label" in cells for cells in found.values()):
        if table.place(named.get("patient", "patient")) is None:
            advice = OPTION_ADVICE.format(name="patient")
            raise SettingsError(
                f'{path}: scores need a "patient" column.{advice} --no-score only predicts.'
            )
        return table_rows(path, cohort), True
    with checking(table):
        rows = [_row(f"{path.name}, row {number}", cells) for number, cells in found.items()]
    return [_unlabelled(row) for row in rows if not row.excluded], False


def as_on_disk(rows: list[Row], root: Path, earlier: Iterable[Row] = ()) -> list[Row]:
    """Each path as its file spells it. Without the files, it stays as it was in `earlier`."""
    spellings, typed = Spellings(), {row.path for row in rows}
    before = {row.sample: row.path for row in earlier if row.path}

    def found(row: Row, path: str) -> Row:
        spelled, was = spellings.on_disk(root, path), before.get(row.sample, path)
        if spelled == path != was and fold(was) == fold(path) and not (root / path).exists():
            spelled = was
        # Where `a.png` is lost, it must not take the file of the row `A.png`.
        return row if spelled in typed else replace(row, path=spelled)

    return [found(row, row.path) if row.path else row for row in rows]


def _headers(table: Table, cohort: Cohort, under_like_headers: Iterable[str]) -> dict[str, str]:
    taken = set(map(header_key, cohort.columns.values()))
    headers = {}
    for name in COLUMNS:
        like = name in under_like_headers and name not in cohort.columns
        header = table.header_for(name) if like else name
        # `--column sample=path` must not also make that column the image.
        if header_key(header) not in taken or header == name != "path":
            headers[name] = header
    return headers | cohort.columns


def _unlabelled(row: Row) -> Row:
    problem = None if row.sample else "has no sample id or path"
    return replace(row, label=None, mpp=row.mpp if has_mpp(row) else None, problem=problem)


def _row(where: str, cells: dict[str, str]) -> Row:
    if "path" in cells:
        cells["path"] = cells["path"].replace("\\", "/")
        cells.setdefault("sample", cells["path"])
        if any(map(is_litter, cells["path"].split("/"))):
            cells["excluded"] = "a file that the operating system left"
    return Row(where, **cells)
