"""A whole report, as files in memory."""

from typing import NamedTuple

from bench.board.schema import Rows
from bench.report.content import Study
from bench.report.manuscript import board_part, manuscript_files
from bench.report.methods import methods_paragraph
from bench.report.page import render_page
from bench.report.row_parts import row_part
from bench.report.study_parts import audit_part, cohort_part, selection_part, sweep_part

PAGE = "index.html"


class Wanted(NamedTuple):
    """What goes into files. The page has every metric, weight and row, and opens on these."""

    metrics: list[str]
    weight: str
    rows: list[str]


def report_files(study: Study, wanted: Wanted, gallery: Rows | None) -> dict[str, bytes]:
    board = study.board
    rows = {subject.name: row_part(board, subject) for subject in study.subjects}
    sweeps = [sweep_part(slug, report) for slug, report in study.sweeps.items()]
    whole = {
        "selection": selection_part(board),
        "cohort": cohort_part(study),
        "audit": audit_part(study.checks),
    }
    methods = methods_paragraph(study, wanted.weight)
    page = render_page(
        board,
        wanted.metrics[0],
        wanted.weight,
        rows=rows,
        whole=whole,
        sweeps=sweeps,
        methods=methods,
        gallery=gallery,
        notes=study.notes,
    )
    parts = [board_part(board, wanted.metrics, wanted.weight), *whole.values(), *sweeps]
    parts += [rows[name] for name in wanted.rows]
    files = manuscript_files(parts, methods, wanted.weight, board.facts["synthetic"])
    return {PAGE: page.encode()} | files
