"""How estimates are asked for and shown."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from bench.board.schema import Rows


class Weight(StrEnum):
    sample = "sample"
    patient = "patient"


WeightOption = Annotated[Weight, Option(help="Count each sample alike, or each patient.")]


def with_intervals(rows: Rows, facts: dict[str, Any]) -> Rows:
    """For people: `low` and `high` as one column, and no column of empty reasons."""
    title = f"{100 * facts['statistics']['level']:g}% interval"
    dropped = {"high"} if any(row.get("reason") for row in rows) else {"high", "reason"}
    return [
        {
            title if key == "low" else key: _interval(row) if key == "low" else value
            for key, value in row.items()
            if key not in dropped
        }
        for row in rows
    ]


def _interval(row: dict[str, Any]) -> str:
    return "" if row["low"] is None else f"{row['low']:.3f} to {row['high']:.3f}"
