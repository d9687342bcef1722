"""The page. Its script only swaps and sorts what is written here, and computes nothing."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bench.board import notes
from bench.board.schema import WEIGHTS
from bench.compute.progress import printable
from bench.report import layouts
from bench.report.axes import Scale
from bench.report.cells import holds_numbers, interval, level_of, show
from bench.report.forests import axis_label, marker_of
from bench.report.prose import COMMAND, metric_name
from bench.report.public_board import PublicBoard
from bench.report.svg import svg
from bench.stats.catalogue import metrics_for


def render_page(board: PublicBoard, metric: str, weight: str, **sections: Any) -> str:
    """It opens on `metric` and `weight`. `sections` are the template's other variables."""
    environment = Environment(
        loader=PackageLoader("bench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"show": show, "interval": interval, "sentence": _sentence}
    environment.filters |= {"svg": lambda drawing: Markup(svg(drawing))}
    facts, assets = board.facts, files("bench.report") / "templates"
    metrics = metrics_for(facts["nominal"])
    script, style = ((assets / f"page.{kind}").read_text("utf-8") for kind in ("js", "css"))
    return environment.get_template("page.html").render(
        facts=facts,
        level=level_of(facts),
        metrics={name: metric_name(name) for name in metrics},
        opening={"metric": metric, "weight": weight},
        views={(m, w): _view(board, m, w) for w in WEIGHTS for m in metrics},
        cautions=board.cautions(),
        heading=notes.heading(facts),
        synthetic=notes.SYNTHETIC * facts["synthetic"],
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(style),
        holds_numbers=holds_numbers,
        **sections,
    )


def _view(board: PublicBoard, metric: str, weight: str) -> dict[str, Any]:
    """The board under one metric and weight. Places are percentages of the forest's width."""
    rows, ends = board.leaderboard(metric, weight), ("value", "low", "high")
    scale = Scale.around((row[end] for row in rows for end in ends), most=5)

    def drawn(row: dict[str, Any]) -> dict[str, Any]:
        places = {e: f"{100 * scale.share(row[e]):.1f}%" for e in ends if row[e] is not None}
        told = {"range": layouts.rank_range(row), "marked": bool(layouts.marks(row))}
        return row | told | {"places": places, "marker": marker_of(row)}

    return {
        "label": axis_label(metric, board.facts) + notes.weighing(weight),
        "ticks": [(f"{100 * share:.1f}%", label) for share, label in scale.labelled()],
        "rows": list(map(drawn, rows)),
        "findings": board.findings(rows, metric),
        "footnotes": layouts.footnotes(rows),
    }


def _sentence(text: str) -> Markup:
    parts = COMMAND.split(printable(text))
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if at % 2 else part for at, part in enumerate(parts))
