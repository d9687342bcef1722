"""A drawing as PDF, with its font embedded as TrueType, as journals ask."""

import io
import warnings

from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon
from matplotlib.text import Text as Label
from matplotlib.transforms import Affine2D

from bench.report.drawing import FONT_SIZE, Dot, Drawing, Line, Shape, Text

UNITS_PER_INCH = 100
_POINTS = 72 / UNITS_PER_INCH
_FONT = "DejaVu Sans"
_STYLE = {
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "pdf.fonttype": 42,
    "font.family": _FONT,
    "font.size": FONT_SIZE * _POINTS,
    "lines.scale_dashes": False,
    "lines.solid_capstyle": "butt",
}
_METADATA = {"CreationDate": None, "Creator": None, "Producer": None}
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}


def pdf(drawing: Drawing) -> bytes:
    width, height = drawing.width / UNITS_PER_INCH, drawing.height / UNITS_PER_INCH
    content, inches = io.BytesIO(), Affine2D().scale(1 / UNITS_PER_INCH, -1 / UNITS_PER_INCH)
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `missing_characters` says it once
        figure = Figure(figsize=(width, height))
        placing = inches.translate(0, height) + figure.dpi_scale_trans
        for mark in drawing.marks:
            artist = _artist(mark)
            artist.set(transform=placing, zorder=1)
            figure.add_artist(artist)
        figure.savefig(content, format="pdf", metadata=_METADATA)
    return content.getvalue()


def missing_characters(drawings: list[Drawing]) -> list[str]:
    known = font_manager.get_font(font_manager.findfont(_FONT)).get_charmap()
    texts = {mark.text for each in drawings for mark in each.marks if isinstance(mark, Text)}
    return sorted({character for character in "".join(texts) if ord(character) not in known})


def _artist(mark: Line | Shape | Dot | Text) -> Artist:
    match mark:
        case Line(points, colour, width, dash):
            pattern = (0, tuple(each * _POINTS for each in dash)) if dash else "-"
            across, down = zip(*points, strict=True)
            return Line2D(across, down, color=colour, linewidth=width * _POINTS, linestyle=pattern)
        case Shape(corners, fill, edge):
            return Polygon(corners, facecolor=fill, edgecolor=edge or "none", linewidth=_POINTS)
        case Dot(centre, radius, fill, edge):
            return Circle(centre, radius, facecolor=fill, edgecolor=edge, linewidth=1.4 * _POINTS)
        case _:
            turn = {"rotation": 90 * mark.upright, "rotation_mode": "anchor"}
            label = Label(*mark.at, mark.text, color=mark.colour)
            label.set(horizontalalignment=_ALIGNMENT[mark.anchor], **turn)
            return label
