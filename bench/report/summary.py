"""What the board stage writes for readers: a README, and the data of `dvc plots`."""

import json

import polars as pl

from bench.board import notes
from bench.board.schema import Rows
from bench.compute.markdown_text import markdown_text
from bench.compute.progress import printable
from bench.report import layouts
from bench.report.cells import markdown_table
from bench.report.curves import GRID, class_curves, reliability
from bench.report.prose import COMMAND
from bench.report.public_board import PublicBoard
from bench.spec.procedures import SELECTOR


def readme(board: PublicBoard) -> str:
    metric = board.facts["main_metric"]
    rows = board.leaderboard(metric, "sample")
    lines = ["# Leaderboard", "", _sentence(notes.heading(board.facts)), ""]
    if rows:
        shown = layouts.board_table(rows, metric, board.facts)
        lines += [*markdown_table(shown, list(shown[0])), ""]
    below = [*board.findings(rows, metric), *layouts.footnotes(rows), *board.cautions()]
    lines += [f"- {_sentence(note)}" for note in (below if rows else [notes.NO_CANDIDATES])]
    closing = "`dvc repro` writes this file again. `bench report` gives every metric and figure."
    return "\n".join([*lines, "", closing, ""])


def plot_data(board: PublicBoard, procedures: dict[str, pl.DataFrame]) -> dict[str, str]:
    """By the names in dvc.yaml. `procedures` has each one's predictions."""
    rows = board.leaderboard(board.facts["main_metric"], "sample")
    plots: dict[str, Rows] = {
        "board": [
            {"name": _inert(row["name"])} | {key: row[key] for key in ("value", "low", "high")}
            for row in rows
        ],
        "confusion": _confusion(board),
        "curves": [],
        "reliability": [],
    }
    if procedures:
        columns = {"rate": GRID}
        for name, predictions in procedures.items():
            sensitivity, precision = (each.mean(0) for each in class_curves(predictions))
            columns |= {f"{name}_sensitivity": sensitivity, f"{name}_precision": precision}
        plots["curves"] = pl.DataFrame(columns).select(pl.all().round(6)).to_dicts()
        bins = reliability(procedures[SELECTOR], "probabilities")._asdict()
        plots["reliability"] = pl.DataFrame(bins).select(pl.all().round(6)).to_dicts()
    return {name: json.dumps(each, separators=(",", ":")) + "\n" for name, each in plots.items()}


def _confusion(board: PublicBoard) -> Rows:
    """DVC counts rows, and sorts the classes by name, so each name follows its place."""
    classes = board.facts["classes"]
    digits = len(str(len(classes)))
    names = {name: f"{at:0{digits}} {_inert(name)}" for at, name in enumerate(classes, 1)}
    rows = []
    for cell in board.section(SELECTOR, "confusion"):
        rows += [{key: names[cell[key]] for key in ("label", "predicted")}] * cell["count"]
    return rows


def _inert(text: str) -> str:
    """DVC pastes the data into a <script>, which `</script>` would end. U+2060 is invisible."""
    return printable(text).replace("<", "<\u2060")


def _sentence(text: str) -> str:
    parts = COMMAND.split(printable(text))
    return "".join(f"`{p}`" if at % 2 else markdown_text(p) for at, p in enumerate(parts))
