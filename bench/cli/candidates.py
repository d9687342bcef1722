"""Commands about candidates and encoders."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli.leaderboard import print_board
from bench.cli.opening import open_workspace
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.compute.progress import say
from bench.spec.errors import SettingsError
from bench.workspace.registry import Registry

NoRun = Annotated[bool, Option("--no-run", help="Only change the registry.")]


def submit(
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE...", help="Candidate files.")
    ] = None,
    edited: Annotated[
        bool, Option("--edited", help="With no file: take up edits to your own encoders and heads.")
    ] = False,
    no_run: NoRun = False,
    format: FormatOption = Format.table,
) -> None:
    """Check, register and evaluate candidates, and print their rows."""
    from bench.workspace import submitting

    if not (files or edited):
        raise SettingsError("Give a candidate file, as in `bench submit candidate.yaml`.")
    workspace = open_workspace()
    names = submitting.submit(workspace, files or [], run=not no_run)
    if not names:
        say("No candidate's own encoder or head has changed.")
    elif no_run:
        say(f"Registered {', '.join(names)}. `dvc repro` evaluates what is new.")
    else:
        print_board(workspace, None, format, only=names)


def withdraw(
    name: str,
    purge: Annotated[bool, Option("--purge", help="Remove a faulty candidate outright.")] = False,
    no_run: NoRun = False,
) -> None:
    """Hide a candidate's row. It still counts in the ranks and the procedures."""
    from bench.workspace import submitting

    submitting.withdraw(open_workspace(), name, purge, run=not no_run)


def candidates(format: FormatOption = Format.table) -> None:
    """List the registered candidates."""
    rows = [
        {"name": each.name, "status": each.status}
        | each.definition
        | {
            "encoder": each.definition["encoder"].get("name") or ", ".join(each.features),
            "solver": each.definition["solver"]["name"],
            "view": each.definition.get("view", {}).get("name"),
            "pooling": each.definition["pooling"]["name"],
        }
        for each in Registry.load(open_workspace()).candidates.values()
    ]
    columns = ["name", "encoder", "view", "head", "status"]
    if format != Format.table:  # on a terminal, names need the width
        columns += ["pooling", "labels", "solver", "grid"]
    print_rows(rows, format, columns)


def encoders(format: FormatOption = Format.table) -> None:
    """List the encoders that have a short name."""
    from bench.features.catalogue import ENCODERS
    from bench.features.hdab import WIDTH
    from bench.spec.candidate import HDAB

    rows = [each.model_dump() | each.weights.model_dump() for each in ENCODERS.values()]
    baseline = {"name": HDAB, "width": WIDTH, "gated": False, "licence": "no weights"}
    rows.insert(0, dict.fromkeys(rows[0]) | baseline)
    columns = ["name", "width", "gated", "met_real_weights", "licence"]
    pin = [] if format.for_people else ["training_data", "repository", "revision", "sha256"]
    print_rows(rows, format, columns + pin)
    untried = "A record that has never met its real weights was tested on its layout alone."
    print_paragraph(["", untried, "Also any timm:<model>, or {features: FOLDER}."], format)
