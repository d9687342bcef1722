"""What a report is made from, and what it is made of."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from bench.board.schema import Rows
from bench.report.drawing import Drawing
from bench.report.public_board import PublicBoard
from bench.splits.checks import Check


class Subject(NamedTuple):
    """What is known of a row, beside its tables on the board."""

    name: str
    folder: str  # of its figures and tables
    predictions: pl.DataFrame
    learning: pl.DataFrame | None  # a procedure has none
    perturbations: Rows
    focus: Rows


class Study(NamedTuple):
    """It holds ids and paths. Only `board` may be published as it is."""

    board: PublicBoard
    subjects: list[Subject]
    manifest: pl.DataFrame
    tested: pl.DataFrame
    found_as: str  # a file, or a row
    checks: list[Check]
    records: list[dict[str, Any]]  # of every candidate that the procedures chose among
    sweeps: dict[str, dict[str, Any]]  # reports, by slug
    notes: list[str]


class Figure(NamedTuple):
    key: str
    title: str
    caption: str
    drawing: Drawing


class Table(NamedTuple):
    key: str
    title: str
    rows: Rows  # for CSV: as `--format csv` gives them
    shown: Rows  # for people
    weight: str | None = None  # where there is a table for each


@dataclass
class Part:
    """A section of the page, and a folder of figures and tables."""

    title: str
    folder: str
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    opening: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
