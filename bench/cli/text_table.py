"""Columns of text for a terminal. Rich would take a quarter of a second over 300 rows."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

_GAP = "  "
_NARROWEST = 2  # as wide as a Chinese character


def text_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], right: Sequence[bool], room: int
) -> tuple[list[str], list[str]]:
    """The header's lines and the body's. The widest columns wrap until the table fits `room`."""
    widths = [
        max(1, *map(cell_len, "\n".join(column).split("\n")))
        for column in zip(header, *rows, strict=True)
    ]
    room -= len(_GAP) * (len(widths) - 1)
    widths = [min(width, max(room, _NARROWEST)) for width in widths]
    while sum(widths) > room and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] -= 1

    def lines(cells: Sequence[str]) -> Iterator[str]:
        for parts in zip_longest(*map(_wrapped, cells, widths), fillvalue=""):
            yield _GAP.join(map(_padded, parts, widths, right))

    return list(lines(header)), [line for row in rows for line in lines(row)]


def _padded(text: str, width: int, right: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if right else text + padding


def _wrapped(text: str, width: int) -> list[str]:
    """Between words, and inside one only if it is longer than a line."""
    if "\n" in text:
        return [line for part in text.split("\n") for line in _wrapped(part, width)]
    if cell_len(text) <= width:
        return [text]
    lines = [""]
    for spaces, word in re.findall(r"( *)([^ ]+)", text):
        if cell_len(longer := lines[-1] + spaces + word) <= width:
            lines[-1] = longer
        else:
            lines += chop_cells(word, width)
    return [line for line in lines if line] or [""]
