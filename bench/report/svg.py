"""A drawing as SVG, for a file or for the page. Its text stays editable."""

from html import escape

from bench.compute.progress import printable
from bench.report.drawing import FONT_SIZE, Dot, Drawing, Line, Point, Shape, Text


def svg(drawing: Drawing) -> str:
    width, height = _number(drawing.width), _number(drawing.height)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'height="{height}" role="img" aria-label="{escape(printable(drawing.description))}" '
        f'font-family="Helvetica,Arial,sans-serif" font-size="{FONT_SIZE}" '
        f'stroke-linejoin="round">{"".join(map(_element, drawing.marks))}</svg>\n'
    )


def _element(mark: Line | Shape | Dot | Text) -> str:
    match mark:
        case Line(points, colour, width, dash):
            more = f' stroke-width="{width:g}"' * (width != 1)
            more += f' stroke-dasharray="{" ".join(map(_number, dash))}"' * bool(dash)
            return f'<path d="M{_points(points)}" fill="none" stroke="{colour}"{more}/>'
        case Shape(corners, fill, edge):
            more = f' stroke="{edge}"' * bool(edge)
            return f'<path d="M{_points(corners)}z" fill="{fill}"{more}/>'
        case Dot((x, y), radius, fill, edge):
            place = f'cx="{_number(x)}" cy="{_number(y)}" r="{_number(radius)}"'
            return f'<circle {place} fill="{fill}" stroke="{edge}" stroke-width="1.4"/>'
        case _:
            x, y = mark.at
            more = f' text-anchor="{mark.anchor}"' * (mark.anchor != "start")
            more += f' transform="rotate(-90 {_points([mark.at])})"' * mark.upright
            place = f'x="{_number(x)}" y="{_number(y)}"'
            return f'<text {place} fill="{mark.colour}"{more}>{escape(mark.text)}</text>'


def _points(points: list[Point]) -> str:
    return " ".join(f"{_number(x)},{_number(y)}" for x, y in points)


def _number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")
