"""The same table, as people and their programs save it."""

import contextlib
import csv
import io
import re
import unicodedata
import zipfile

import xlsxwriter


def _each_cell(change):
    return lambda rows: [[change(cell) for cell in row] for row in rows]


def _body(change):
    return lambda rows: [rows[0], *_each_cell(change)(rows[1:])]


def _header(change):
    return lambda rows: [list(map(change, rows[0])), *rows[1:]]


def _decimals(change):
    return _body(lambda cell: change(cell) if re.fullmatch(r"\d+\.\d+", cell) else cell)


def _words(change):
    return _body(lambda c: change(c) if re.fullmatch("Low grade|Medium|High|train|true", c) else c)


def _pad(row, rows):
    return row + [""] * (len(rows[0]) - len(row))


# In an order in which any of them can be combined.
EDITS = {
    "decimal commas": _decimals(lambda cell: cell.replace(".", ",")),
    "exponents": _decimals(lambda cell: f"{float(cell):.6E}"),
    "capitals": _words(str.upper),
    "no-break spaces": _words(lambda cell: cell.replace(" ", "\xa0")),
    "en dashes": _body(lambda cell: re.sub(r"^(\d+)-(\d+)$", r"\1–\2", cell)),
    "backslashes": _body(lambda cell: cell.replace("/", "\\")),
    "separate accents": _body(lambda cell: unicodedata.normalize("NFD", cell)),
    "ids as formulas": _body(lambda cell: f'="{cell}"' if cell == "007" else cell),
    "headers as titles": _header(lambda cell: cell.replace("_", " ").title()),
    "stray spaces": _each_cell(lambda cell: f" {cell} "),
    "columns reversed": lambda rows: [row[::-1] for row in rows],
    "notes": lambda rows: [
        [*row, 'a "note", with; marks' if n else "notes"] for n, row in enumerate(rows)
    ],
    "empty columns": lambda rows: [["", *row, ""] for row in rows],
    "joined files": lambda rows: [*rows[:4], rows[0], *rows[4:]],
    "units": lambda rows: [rows[0], _pad(["", "(unit)"], rows), *rows[1:]],
    "empty rows": lambda rows: [*rows[:3], [], _pad([], rows), *rows[3:], _pad([], rows)],
    "total": lambda rows: [*rows, _pad(["Total", "6"], rows)],
    "title": lambda rows: [["My study, 2026"], [], *rows],
}
SEPARATORS = ",;\t"
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")


def save_text(path, rows, separator=",", encoding="utf-8", end="\n", quoted=False, fenced=False):
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting).writerows(rows)
    content = f"```csv{end}{text.getvalue()}```" if fenced else text.getvalue()
    if encoding == "cp1252":
        content = unicodedata.normalize("NFC", content)
    path.write_bytes(content.encode(encoding))
    return path


def save_workbook(path, rows):
    with xlsxwriter.Workbook(path, {"in_memory": True, "strings_to_formulas": False}) as book:
        book.add_worksheet("About").write(0, 0, "Notes")
        sheet = book.add_worksheet("Data")
        for y, row in enumerate(rows):
            for x, cell in enumerate(row):
                with contextlib.suppress(ValueError):
                    cell = cell if cell.strip() in ("007", "1e5") else float(cell)
                sheet.write(y, x, cell)
    return path


def save_open_document(path, rows):
    """Each row is (times, cells), and each cell (value, times)."""

    def cell(value, times):
        start = f'<table:table-cell table:number-columns-repeated="{times}"'
        if isinstance(value, str):
            return f'{start} office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return start + (f' office:value-type="float" office:value="{value}"/>' if value else "/>")

    body = "".join(
        f'<table:table-row table:number-rows-repeated="{times}">'
        f"{''.join(cell(*each) for each in cells)}</table:table-row>"
        for times, cells in rows
    )
    names = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "table", "text"))
    sheet = f'<table:table table:name="Data">{body}</table:table>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"<office:body {names}>{sheet}</office:body>")
    return path
