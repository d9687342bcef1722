"""Values as people read them, the same in the terminal, on the page and in a manuscript."""

from collections.abc import Sequence
from typing import Any

from bench.board.schema import Rows
from bench.compute.markdown_text import markdown_text
from bench.compute.progress import printable


def show(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 0.0005 else f"{value:.1e}"
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    return "" if value is None else printable(str(value))


def level_of(facts: dict[str, Any]) -> str:
    return f"{100 * facts['statistics']['level']:g}%"


def interval(row: dict[str, Any]) -> str:
    return "" if row["low"] is None else f"{row['low']:.3f} to {row['high']:.3f}"


def with_intervals(rows: Rows, facts: dict[str, Any]) -> Rows:
    """For people: `low` and `high` as one column, and no column of empty reasons."""
    title = f"{level_of(facts)} interval"
    dropped = {"high"} if any(row.get("reason") for row in rows) else {"high", "reason"}
    return [
        {
            title if key == "low" else key: interval(row) if key == "low" else value
            for key, value in row.items()
            if key not in dropped
        }
        for row in rows
    ]


def holds_numbers(rows: Rows, column: str) -> bool:
    return any(type(row[column]) in (int, float) for row in rows)


def markdown_table(rows: Rows, columns: Sequence[str]) -> list[str]:
    header = [map(markdown_text, columns), ["---"] * len(columns)]
    body = [[markdown_text(show(row[column])) for column in columns] for row in rows]
    return [f"| {' | '.join(line)} |" for line in (*header, *body)]
