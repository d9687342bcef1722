"""The cohort's way from what was found to what is scored."""

import re
from typing import NamedTuple

import polars as pl

from bench.board.schema import Rows
from bench.cohort.relations import relation_keys
from bench.report.drawing import BLUE, GREY, LINE_HEIGHT, WHITE, Drawing, Line, Shape, wrapped
from bench.spec.phrases import counted

_WIDTH, _PALE = 340, "#E8F2F9"


class Step(NamedTuple):
    state: str
    samples: int
    patients: int
    left_before: list[tuple[str, int]]  # why rows did not reach this step, and how many


def cohort_flow(manifest: pl.DataFrame, tested: pl.DataFrame) -> list[Step]:
    found = manifest.drop_nulls("sample")  # the rest are listed patients without images
    kept, hard = found.filter(pl.col("status") != "excluded"), found.filter(status="hard")
    untested = [("never tested by the published split", len(hard) - len(tested))]
    steps = [
        ("found", found, []),
        ("eligible", kept, _reasons(found.filter(status="excluded"))),
        ("with one label", hard, _reasons(kept.filter(pl.col("status") != "hard"))),
        ("scored", tested, untested * (len(tested) < len(hard))),
    ]
    flow = [Step(state, len(rows), _patients(rows), left) for state, rows, left in steps]
    later = [step for step in flow if step.left_before] or flow[-1:]
    return [flow[0], *later[:-1], later[-1]._replace(state="scored")]


def flow_rows(flow: list[Step]) -> Rows:
    rows: Rows = []
    for step in flow:
        rows += [
            {"step": f"left out: {reason}", "samples": count, "patients": None}
            for reason, count in step.left_before
        ]
        rows.append({"step": step.state, "samples": step.samples, "patients": step.patients})
    return rows


def class_rows(tested: pl.DataFrame, classes: list[str]) -> Rows:
    parts = [tested.filter(label=k) for k in range(len(classes))]
    return [
        {"class": name, "samples": len(part), "patients": _patients(part)}
        for name, part in zip(classes, parts, strict=True)
    ]


def flow_chart(flow: list[Step], unit: str) -> Drawing:
    """`unit` is what was found: a file, or a row."""
    drawing, spine = Drawing("The flow of the cohort", _WIDTH, 2), 40.0
    for at, step in enumerate(flow):
        if at:
            top = drawing.height
            reasons = [f"{count:,}: {reason}" for reason, count in step.left_before]
            if lines := [line for each in reasons for line in wrapped(each, _WIDTH - 96)]:
                middle = _box(drawing, (72, top + 12), _WIDTH - 74, lines, WHITE, GREY)
                drawing.marks.append(Line([(spine, middle), (72, middle)], GREY))
            tip = drawing.height = drawing.height + 20
            drawing.marks.append(Line([(spine, top), (spine, tip - 6)], GREY))
            head = [(spine - 4, tip - 7), (spine + 4, tip - 7), (spine, tip)]
            drawing.marks.append(Shape(head, GREY))
        lines = [f"{counted(step.samples, 'sample' if at else unit)} {step.state}"]
        lines.append(counted(step.patients, "patient"))
        _box(drawing, (2, drawing.height), 230, lines, _PALE, BLUE)
    drawing.height += 2
    return drawing


def _box(
    drawing: Drawing, corner: tuple[float, float], width: float, lines: list[str], *colours: str
) -> float:
    """Ends the drawing, and gives the height of its middle."""
    height = len(lines) * LINE_HEIGHT + 14
    drawing.box(corner, (width, height), *colours)
    drawing.lines((corner[0] + 10, corner[1] + height / 2), lines)
    drawing.height = corner[1] + height
    return corner[1] + height / 2


def _reasons(rows: pl.DataFrame) -> list[tuple[str, int]]:
    """The commonest first, without the advice on settings that a reason may end with."""
    counts = sorted(rows["reason"].value_counts().rows(), key=lambda pair: (-pair[1], pair[0]))
    return [(re.sub(r" \(cohort\.[\w ]+\)$", "", reason), count) for reason, count in counts]


def _patients(rows: pl.DataFrame) -> int:
    return len(set(relation_keys(rows, "patient")) - {None})
