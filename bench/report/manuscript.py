"""The files for a manuscript: figures as SVG and PDF, tables as CSV and LaTeX, and the methods."""

from pathlib import PurePosixPath

from bench.board import notes
from bench.compute.progress import printable, say, track
from bench.compute.spreadsheets import csv_text
from bench.report import layouts
from bench.report.cells import with_intervals
from bench.report.content import Figure, Part, Table
from bench.report.forests import axis_label, board_forest
from bench.report.latex import latex_table, latex_text
from bench.report.pdf import missing_characters, pdfs
from bench.report.public_board import PublicBoard
from bench.report.svg import svg
from bench.spec.phrases import first_few


def board_part(board: PublicBoard, metrics: list[str], weight: str) -> Part:
    part, facts = Part("Board", ""), board.facts
    for metric in metrics:
        rows, key = board.leaderboard(metric, weight), f"board-{metric}"
        title = f"{axis_label(metric, facts)}. {notes.heading(facts, weight)}"
        below = [*notes.about_ranks(facts, board.entries), *layouts.footnotes(rows)]
        caption, drawing = " ".join(below), board_forest(rows, metric, weight, facts)
        stored = [{column: row[column] for column in layouts.BOARD_COLUMNS} for row in rows]
        shown = layouts.board_table(rows, metric, facts)
        part.figures.append(Figure(key, title, caption, drawing))
        part.tables.append(Table(key, f"{title}. {caption}".removesuffix("."), stored, shown))
    everything = [
        {"name": row["name"]} | scores
        for row in board.leaderboard(facts["main_metric"], weight)
        for scores in board.section(row["name"], "metrics", weight)
    ]
    title = f"Every metric of every row. {notes.heading(facts, weight)}"
    part.tables.append(Table("metrics", title, everything, with_intervals(everything, facts)))
    return part


def manuscript_files(
    parts: list[Part], methods: str, weight: str, synthetic: bool
) -> dict[str, bytes]:
    texts = {"methods.txt": f"{printable(methods)}\n", "methods.tex": f"{latex_text(methods)}\n"}
    drawings, captions, warning = {}, [], f" {notes.SYNTHETIC}" * synthetic
    for part in parts:
        named = f"{part.title}: " * bool(part.folder)
        for table in (each for each in part.tables if each.weight in (None, weight)):
            stem = PurePosixPath("tables", part.folder, table.key)
            texts[f"{stem}.csv"] = csv_text(table.rows, list(table.rows[0]))
            texts[f"{stem}.tex"] = latex_table(table.shown, f"{named}{table.title}.{warning}")
        for figure in part.figures:
            stem = PurePosixPath("figures", part.folder, figure.key)
            if synthetic:  # a figure travels without its page
                figure.drawing.paragraph("Synthetic demo cohort", "middle")
            drawings[stem], texts[f"{stem}.svg"] = figure.drawing, svg(figure.drawing)
            captions.append(
                printable(f"{stem}\n{named}{figure.title}. {figure.caption}{warning}\n")
            )
    texts["captions.txt"] = "\n".join(captions)
    if missing := missing_characters(list(drawings.values())):
        say(f"The PDFs' font lacks {first_few(missing)}. Use the SVGs, which keep the text.")
    drawn = track(pdfs(list(drawings.values())), len(drawings), "Drawing")
    return {name: text.encode() for name, text in texts.items()} | {
        f"{stem}.pdf": content for stem, content in zip(drawings, drawn, strict=True)
    }
