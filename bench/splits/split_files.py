"""Reads split files: CLAM's two formats, tables with split columns, and one file for each role."""

import re
from collections.abc import Sequence
from pathlib import Path

from bench.cohort.manifest import NOT_GIVEN, YES_NO
from bench.cohort.tables import Table, checking, find_table, grids, header_key
from bench.cohort.workbooks import Cells
from bench.spec.errors import BenchError, SettingsError
from bench.spec.phrases import rows_named
from bench.spec.text import fold
from bench.splits.ids import Ids
from bench.splits.published import (
    ROLE_OF,
    ROLES,
    Members,
    Published,
    grouped,
    is_split_header,
    splits_in_columns,
)

ROWS_TO_JUDGE = 200  # enough to tell which column holds the ids
_COUNTERS = ("", "#", "n", "no", "no.", "nr", "row", "idx", "index", "unnamed:0")
_YES_NO = YES_NO | {"": False}


def read_splits(
    files: Sequence[Path],
    ids: Ids,
    column: str | None,
    id_headers: Sequence[str],
    patient_header: str,
) -> list[Published]:
    """The headers are the cohort's own, which a split file may share."""
    splits: list[tuple[str, Members]] = []
    sets: dict[tuple[Path, str], list[tuple[str, Path]]] = {}
    for file in files:
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", file.stem)
        roles = {ROLE_OF[word.lower()] for word in words if word.lower() in ROLE_OF}
        if len(roles) == 1 and len(files) > 1 and not column:
            rest = " ".join(word.lower() for word in words if word.lower() not in ROLE_OF)
            sets.setdefault((file.parent, rest), []).append((roles.pop(), file))
        else:
            found = _in_file(file, ids, column, id_headers)
            shown = _shown(file, files)
            splits += [
                (f"{shown}, {name}" if name else shown, each) for name, each in found.items()
            ]
    by_role = [pair for each in sets.values() for pair in each]
    if len(dict(by_role)) == len(by_role) > 0:  # as train_70, val_10 and test_20
        sets = {(Path(), ""): by_role}
    # One test file may serve several pairs of training and validation files.
    alone = [key for key, each in sets.items() if [role for role, _ in each] == ["test"]]
    shared = sets.pop(alone[0]) if len(alone) == 1 < len(sets) else []
    if shared and any(role == "test" for each in sets.values() for role, _ in each):
        raise SettingsError(f"{shared[0][1]}: the other files have their own test sets. Drop it.")
    for own in sets.values():
        name = " + ".join(_shown(file, files) for _, file in own + shared)
        if "train" not in dict(own) and len(sets) > 1:
            raise SettingsError(
                f"{name}: no training file goes with this. Give the files of one split the same "
                "name but for the role, as fold1_train and fold1_val."
            )
        listed = [
            (role, each) for role, file in own + shared for each in _listed(file, ids, id_headers)
        ]
        splits.append((name, grouped(listed)))
    headers = {header_key(cell) for cells in grids(files[0]) for row in cells[:5] for cell in row}
    of_patients = True if header_key(patient_header) in headers else None
    if headers & set(map(header_key, id_headers)):
        of_patients = False
    return [_resolved(name, members, ids, of_patients) for name, members in splits]


def _shown(file: Path, files: Sequence[Path]) -> str:
    rivals = [each for each in files if each.name == file.name]
    return file.name if len(rivals) == 1 else f"{file.parent.name}/{file.name}"


def _resolved(name: str, members: Members, ids: Ids, of_patients: bool | None) -> Published:
    listed = {each for role in members for each in members[role]}
    way = ids.way_to_read(listed, of_patients)
    if way is None:
        raise SettingsError(
            f"{name}: its ids could be those of samples or of patients. Give their column the "
            "header that the table gives it."
        )
    found = {each: way.samples_of(each) for each in listed}
    samples = {
        role: sorted({sample for each in members[role] for sample in found[each]})
        for role in ROLES
        if role in members
    }
    return Published(name, samples, sorted(e for e in listed if not found[e]), way.meaning)


def _in_file(
    file: Path, ids: Ids, column: str | None, id_headers: Sequence[str]
) -> dict[str, Members]:
    def has_splits(keys: set[str]) -> bool:
        return len(keys) > 1 and any(is_split_header(key, column) for key in keys)

    def has_roles(keys: set[str]) -> bool:
        return not column and len({ROLE_OF[key] for key in keys if key in ROLE_OF}) > 1

    def is_complete(cells: Cells) -> bool:
        """BRACS repeats its split column on a second sheet, for some of its slides."""
        return ids.all_among(cell.strip() for row in cells for cell in row)

    table = find_table(file, lambda k: has_splits(k) or has_roles(k), is_complete, partly=True)
    if table is None:
        wanted = f'column "{column}"' if column else "column split, fold or fold_0, and no columns"
        raise SettingsError(
            f"{file}: there is no {wanted}{' train, val and test' * (not column)} beside the ids. "
            "Name the split's column, or give one file for each role, as train.csv and test.csv."
        )
    keys = list(map(header_key, table.header))
    with checking(table):
        if not has_splits(set(keys)):
            return {"": _in_role_columns(table, ids, id_headers)}
        others = [at for at, key in enumerate(keys) if not is_split_header(key, column)]
        return splits_in_columns(table, _id_column(table, others, ids, id_headers), column)


def _in_role_columns(table: Table, ids: Ids, id_headers: Sequence[str]) -> Members:
    """CLAM's formats: a column of ids for each role, or one of true and false."""
    keys = list(map(header_key, table.header))
    roles = {at: ROLE_OF[key] for at, key in enumerate(keys) if key in ROLE_OF}
    cells = {number: [(roles[at], row[at]) for at in roles] for number, row in table.rows.items()}
    marks = [fold(cell) in YES_NO for row in cells.values() for _, cell in row if cell]
    others = [at for at in range(len(keys)) if at not in roles]
    if sum(marks) <= len(marks) / 2 or not others:
        pairs = (pair for row in cells.values() for pair in row)
        return grouped(p for p in pairs if p[1] and fold(p[1]) not in NOT_GIVEN)
    if wrong := [n for n, row in cells.items() if any(fold(c) not in _YES_NO for _, c in row)]:
        raise BenchError(f"{table.name}, {rows_named(wrong)}: a role is neither true nor false.")
    names = _id_column(table, others, ids, id_headers)
    marked = ((role, names[n]) for n in cells for role, cell in cells[n] if _YES_NO[fold(cell)])
    return grouped(marked)


def _id_column(
    table: Table, places: list[int], ids: Ids, id_headers: Sequence[str]
) -> dict[int, str]:
    top = list(table.rows.values())[:ROWS_TO_JUDGE]
    named = [at for title in id_headers if (at := table.place(title)) is not None]
    columns = [[table.header[at], *(row[at] for row in top)] for at in places]
    cells = table.column(named[0] if named else places[_likeliest(columns, ids, table.name)])
    if empty := [number for number, cell in cells.items() if not cell]:
        raise BenchError(f"{table.name}, {rows_named(empty)}: the id is empty. Fill it in.")
    return cells


def _likeliest(columns: list[list[str]], ids: Ids, name: str) -> int:
    """Which of these columns, each with any header on top, holds the ids."""
    fits = [ids.fit(cells) for cells in columns]

    def likeness(at: int) -> tuple[bool, int, int]:
        header, *cells = columns[at]
        # Row numbers would pass for numeric ids.
        counts_rows = header_key(header) in _COUNTERS and "".join(cells).isdigit()
        # Under the wrong separator a whole line would pass for a name that starts with an id.
        return bool(fits[at][0]) and not counts_rows, fits[at][0], -sum(map(len, cells))

    best = max(range(len(columns)), key=likeness)
    known, way = fits[best]
    for at, (count, other) in enumerate(fits):
        if at != best and other == way and likeness(at)[0] and count >= 0.9 * known:
            rows = zip(columns[best], columns[at], strict=False)
            readings = [(way.samples_of(ours), way.samples_of(theirs)) for ours, theirs in rows]
            if any(ours and theirs and ours != theirs for ours, theirs in readings):
                raise SettingsError(
                    f'{name}: both "{columns[best][0]}" and "{columns[at][0]}" could hold the ids. '
                    "Give the right one the header that the table gives it, or remove the other."
                )
    return best


def _listed(file: Path, ids: Ids, id_headers: Sequence[str]) -> list[str]:
    """The column of ids. Cells above the first id are headers or titles."""
    columns = [
        [row[at] if at < len(row) else "" for row in cells]
        for cells in grids(file)
        for at in range(max(map(len, cells[:ROWS_TO_JUDGE]), default=0))
    ] or [[""]]
    named = [each for each in columns if header_key(each[0]) in map(header_key, id_headers)]
    tops = [each[:ROWS_TO_JUDGE] for each in columns]
    cells = list(filter(None, named[0] if named else columns[_likeliest(tops, ids, file.name)]))
    known, way = ids.fit(cells[:ROWS_TO_JUDGE])
    if not known:
        raise BenchError(f"{file}: no column holds ids that the table has. Check its id column.")
    first = next(at for at, cell in enumerate(cells) if way.samples_of(cell))
    return [cell for cell in cells[:first] if re.fullmatch(r"\S*\d\S*", cell)] + cells[first:]
