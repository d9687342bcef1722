"""LaTeX in which users' text stays text."""

import re
from unicodedata import lookup

from bench.board.schema import Rows
from bench.compute.progress import printable
from bench.report.cells import holds_numbers, show

MOST_ROWS_ON_A_PAGE = 45
_LINE = 72  # the characters that fit across a page, in small type
_GREEK = ("alpha", "beta", "gamma", "delta", "epsilon", "kappa", "mu", "sigma", "tau", "chi")
_SPECIAL = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After the end of a row, a bare [ or * would be read as an option.
    | {character: f"{{{character}}}" for character in "[]*"}
    # pdfLaTeX has no Greek, which markers' names are full of.
    | {lookup(f"greek small letter {name}"): f"$\\{name}$" for name in _GREEK}
    | {lookup("greek small letter lamda"): r"$\lambda$", "Δ": r"$\Delta$"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "−": "$-$",
        "\n": " ",
    }
)


def latex_text(text: str) -> str:
    return re.sub(r"([-,'])(?=\1)", r"\1{}", printable(text).translate(_SPECIAL))


def latex_table(rows: Rows, caption: str) -> str:
    """It needs no package, unless it is too long for a page: then `longtable`."""
    columns = list(rows[0])
    header = " & ".join(map(_cell, columns)) + r" \\"
    body = [" & ".join(_cell(show(value)) for value in row.values()) + r" \\" for row in rows]
    layout, title = _layout(rows, columns), rf"\caption{{{latex_text(caption)}}}"
    if len(rows) > MOST_ROWS_ON_A_PAGE:
        start = [r"% \usepackage{longtable}", rf"{{\small\begin{{longtable}}{{{layout}}}"]
        start += [rf"{title} \\", r"\hline", header, r"\hline", r"\endfirsthead"]
        start += [r"\hline", header, r"\hline", r"\endhead"]
        end = [r"\end{longtable}}"]
    else:
        start = [r"\begin{table}[htbp]", r"\centering\small", title + r"\smallskip"]
        start += [rf"\begin{{tabular}}{{{layout}}}", r"\hline", header, r"\hline"]
        end = [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*start, *body, r"\hline", *end, ""])


def _cell(text: str) -> str:
    if re.fullmatch(r"-?[\d.]+( to -?[\d.]+)?", text):
        return text.replace("-", "$-$")
    # Long names and hashes have no spaces to break at.
    pieces = re.findall(r"(?:\S{16}(?=\S{8})|\S+|\s+)", text)
    return "".join(latex_text(piece) + r"\hspace{0pt}" * (len(piece) == 16) for piece in pieces)


def _layout(rows: Rows, columns: list[str]) -> str:
    """Columns of long text wrap, and share the room that the others leave."""
    lengths = {c: max(len(c), *(len(show(row[c])) for row in rows)) + 2 for c in columns}
    long = {c: n for c, n in lengths.items() if n > 24 and sum(lengths.values()) > _LINE}
    room = max(0.25, 0.9 - (sum(lengths.values()) - sum(long.values())) / _LINE)
    return "".join(
        rf"p{{{room * long[c] / sum(long.values()):.2f}\linewidth}}"
        if c in long
        else "lr"[holds_numbers(rows, c)]
        for c in columns
    )
