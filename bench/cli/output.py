"""Tables on standard output. In every format, users' text stays text."""

import json
import math
import shutil
import sys
from collections.abc import Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Any

import typer

from bench.board.schema import Rows
from bench.compute.markdown_text import markdown_text
from bench.compute.progress import printable
from bench.compute.spreadsheets import csv_text
from bench.report.cells import holds_numbers, markdown_table, show


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"
    markdown = "markdown"

    @property
    def for_people(self) -> bool:
        return self in (Format.table, Format.markdown)


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the table.")]


def print_rows(rows: Rows, format: Format, columns: Sequence[str] = ()) -> None:
    columns = columns or list(rows[0] if rows else ())
    plain = [{column: _plain(row[column]) for column in columns} for row in rows]
    if format == Format.json:
        print(json.dumps(plain, indent=2, allow_nan=False))
    elif format == Format.csv:
        sys.stdout.write(csv_text(plain, columns))
    elif format == Format.markdown:
        print("\n".join(markdown_table(plain, columns)))
    elif columns:
        _print_table(plain, columns)


def print_paragraph(lines: Sequence[str], format: Format) -> None:
    """Sentences that belong with a table. Beside JSON or CSV they go to standard error."""
    import textwrap

    for line in map(printable, lines):
        if format == Format.markdown:
            print(f"\n{markdown_text(line)}\n")
        elif format == Format.table:
            width = shutil.get_terminal_size().columns
            print(textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False))
        elif line:
            print(line, file=sys.stderr)


def _print_table(rows: Rows, columns: Sequence[str]) -> None:
    from bench.cli.text_table import text_table

    header, body = text_table(
        list(map(show, columns)),
        [list(map(show, row.values())) for row in rows],
        [holds_numbers(rows, column) for column in columns],
        shutil.get_terminal_size().columns,
    )
    rule = "─" if (sys.stdout.encoding or "utf").lower().startswith("utf") else "-"
    typer.secho("\n".join(header), bold=True)
    print(rule * max(map(len, header)), *body, sep="\n")


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    return value if value is None or isinstance(value, int | str) else str(value)
