"""`bench report`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from bench.cli.estimates import Weight, WeightOption
from bench.cli.opening import open_workspace
from bench.compute.progress import printable, say
from bench.spec.errors import SettingsError


def report(
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder. Default: leaderboard/report.")
    ] = None,
    title: Annotated[str | None, Option(help="The cohort's name, for the heading.")] = None,
    metrics: Annotated[
        list[str] | None,
        Option("--metric", help="Of the board's figure and table. Default: the main metric."),
    ] = None,
    weight: WeightOption = Weight.sample,
    rows: Annotated[
        list[str] | None,
        Option("--row", help="A candidate whose figures and tables are wanted as files too."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Files for every row and metric.")] = False,
    gallery: Annotated[
        bool, Option("--gallery", help="Add the worst errors, with patient ids and images.")
    ] = False,
) -> None:
    """Write the board as one HTML page, with figures, tables and methods for a manuscript."""
    from bench.workspace import reporting

    workspace = open_workspace()
    folder = (output or Path(os.path.relpath(workspace.report))).expanduser()
    if folder.suffix.lower() in (".html", ".htm") and not folder.is_dir():
        raise SettingsError(
            f"-o takes a folder, and the page is its index.html: try -o {folder.stem}."
        )
    request = reporting.Request(
        folder, title, metrics or [], weight.value, rows or [], everything, gallery
    )
    page = reporting.write(workspace, request)
    say("Wrote the page, and beside it figures/, tables/, captions.txt and methods.txt.")
    if gallery:
        say("The page holds patient ids, sample ids and images. Do not publish it.")
    print(printable(str(page)))
