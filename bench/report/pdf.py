"""A drawing as PDF, with its font embedded as TrueType, as journals ask."""

import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from fontTools import subset  # type: ignore[import-untyped]
from matplotlib import font_manager, style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon
from matplotlib.text import Text as Label
from matplotlib.transforms import Affine2D

from bench.report.drawing import FONT_FILE, FONT_SIZE, Dot, Drawing, Line, Shape, Text

UNITS_PER_INCH = 100
_POINTS = 72 / UNITS_PER_INCH
_STYLE = {
    "text.parse_math": False,  # a $ in a user's name is a dollar
    "pdf.fonttype": 42,
    "font.size": FONT_SIZE * _POINTS,
    "lines.scale_dashes": False,
    "lines.solid_capstyle": "butt",
}
_METADATA = {"CreationDate": None, "Creator": None, "Producer": None}
_ALIGNMENT = {"start": "left", "middle": "center", "end": "right"}


def pdfs(drawings: list[Drawing]) -> Iterator[bytes]:
    """The font is cut to their letters first, or cutting it for each would be most of the work."""
    options = subset.Options(glyph_names=True, notdef_outline=True, name_IDs=["*"])
    options.drop_tables += ["FFTM"]
    cutter, font = subset.Subsetter(options), subset.load_font(FONT_FILE, options)
    cutter.populate(text="".join(_characters(drawings)) + "lp")  # matplotlib measures lines by "lp"
    cutter.subset(font)
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        font.save(file := Path(folder, FONT_FILE.name))
        for drawing in drawings:
            yield _pdf(drawing, file)


def _pdf(drawing: Drawing, font: Path) -> bytes:
    width, height = drawing.width / UNITS_PER_INCH, drawing.height / UNITS_PER_INCH
    content, inches = io.BytesIO(), Affine2D().scale(1 / UNITS_PER_INCH, -1 / UNITS_PER_INCH)
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # `missing_characters` says it once
        figure = Figure(figsize=(width, height))
        placing = inches.translate(0, height) + figure.dpi_scale_trans
        for mark in drawing.marks:
            artist = _artist(mark, font)
            artist.set(transform=placing, zorder=1)
            figure.add_artist(artist)
        figure.savefig(content, format="pdf", metadata=_METADATA)
    return content.getvalue()


def missing_characters(drawings: list[Drawing]) -> list[str]:
    known = font_manager.get_font(FONT_FILE).get_charmap()
    return sorted(each for each in _characters(drawings) if ord(each) not in known)


def _characters(drawings: list[Drawing]) -> set[str]:
    marks = (mark for each in drawings for mark in each.marks if isinstance(mark, Text))
    return set("".join(mark.text for mark in marks))


def _artist(mark: Line | Shape | Dot | Text, font: Path) -> Artist:
    match mark:
        case Line(points, colour, width, dash):
            pattern = (0, [each * _POINTS for each in dash]) if dash else None
            across, down = zip(*points, strict=True)
            return Line2D(across, down, color=colour, linewidth=width * _POINTS, linestyle=pattern)
        case Shape(corners, fill, edge):
            return Polygon(corners, facecolor=fill, edgecolor=edge or "none", linewidth=_POINTS)
        case Dot(centre, radius, fill, edge):
            return Circle(centre, radius, facecolor=fill, edgecolor=edge, linewidth=1.4 * _POINTS)
        case _:
            turn = {"rotation": 90 * mark.upright, "rotation_mode": "anchor"}
            label = Label(*mark.at, mark.text, color=mark.colour, fontproperties=font)
            label.set(horizontalalignment=_ALIGNMENT[mark.anchor], **turn)
            return label
