"""A split that someone else made, and the columns of a table that can hold one."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from bench.cohort.manifest import NOT_GIVEN
from bench.cohort.tables import Table, header_key
from bench.spec.errors import BenchError
from bench.spec.phrases import rows_named
from bench.spec.text import keyword, whole_number

ROLES = ("train", "val", "test")
ROLE_OF = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SPLIT_HEADER = re.compile(r"(split|fold)-?\d*")
_FOLD_NUMBER = re.compile(r"(?:fold[ _-]?)?(\d+)(?:[.,]0+)?")

Members = dict[str, list[str]]  # the ids in each role


class Published(NamedTuple):
    name: str
    members: Members  # as the table's samples
    unknown: list[str]  # ids that the table lacks
    listed_as: str  # what the ids are

    @property
    def samples(self) -> set[str]:
        return {sample for samples in self.members.values() for sample in samples}


def is_split_header(key: str, column: str | None) -> bool:
    return key == header_key(column) if column else bool(_SPLIT_HEADER.fullmatch(key))


def splits_in_columns(table: Table, ids: dict[int, str], column: str | None) -> dict[str, Members]:
    """By name, the splits in `column`, or else in `split`, `fold` and `fold_0`, `fold_1`, ..."""
    places = [
        at for at, cell in enumerate(table.header) if is_split_header(header_key(cell), column)
    ]
    roles, folds = table.place(column or "split"), table.place("fold")
    if roles is not None and folds is not None and roles != folds:
        by_fold: dict[str, dict[int, str]] = {}
        repeats = table.place("repeat")
        for number, row in table.rows.items():
            name = row[folds] if repeats is None else f"{row[folds]} of repeat {row[repeats]}"
            by_fold.setdefault(name, {})[number] = ids[number]
        # A long table lists the samples again for each fold.
        if sum(len(set(each.values())) for each in by_fold.values()) >= 2 * len(set(ids.values())):
            return {
                f"fold {name}": members
                for name, rows in by_fold.items()
                for members in _in_column(table, roles, rows).values()
            }
    return {name: each for at in places for name, each in _in_column(table, at, ids).items()}


def grouped(pairs: Iterable[tuple[str, str]]) -> Members:
    members: Members = {}
    for role, given in pairs:
        members.setdefault(role, []).append(given)
    return members


def _in_column(table: Table, place: int, ids: dict[int, str]) -> dict[str, Members]:
    """Numbers are folds, each held out in turn: for testing, unless other rows are marked test."""
    title, parts = table.header[place], {}
    table.place(title)  # refuses a header that occurs twice
    wrong: dict[str, list[int]] = {}
    for number in ids:
        cell = keyword(table.rows[number][place])
        if cell in ROLE_OF:
            parts[number] = ROLE_OF[cell]
        elif cell in ("-1", "-1.0"):  # in no fold, by a common convention
            parts[number] = "test"
        elif numbered := _FOLD_NUMBER.fullmatch(whole_number(cell)):
            parts[number] = str(int(numbered[1]))
        elif cell and cell not in NOT_GIVEN:
            wrong.setdefault(table.rows[number][place], []).append(number)
    if wrong:
        raise BenchError.listing(
            [
                f'{table.name}, {rows_named(rows)}: {title} "{cell}" is not train, val, test or a '
                "fold's number. Correct it, or empty it to leave the sample out."
                for cell, rows in list(wrong.items())[:10]
            ]
        )
    folds = sorted(set(parts.values()) - set(ROLES), key=int)
    if not folds:
        return {title: grouped((part, ids[number]) for number, part in parts.items())}
    held_out = "val" if "test" in parts.values() else "test"
    return {
        f"{title} {k}": grouped(
            (held_out if part == k else ROLE_OF.get(part, "train"), ids[number])
            for number, part in parts.items()
        )
        for k in folds
    }
