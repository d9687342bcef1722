"""`bench export` and `bench predict`."""

import math
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli.columns import column_headers
from bench.cli.estimates import Weight, WeightOption
from bench.cli.opening import open_workspace
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.compute.files import write_bytes
from bench.compute.progress import say
from bench.compute.spreadsheets import csv_text
from bench.report.cells import with_intervals
from bench.spec.errors import BenchError, SettingsError


def export(
    name: Annotated[str, Argument(help="A candidate, `selector` or `ensemble`.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new folder.")],
    force: Annotated[bool, Option("--force", help="Replace an earlier export there.")] = False,
    with_features: Annotated[
        bool,
        Option(
            "--with-training-features",
            help="Allow a scikit-learn-style head, which is saved with its training rows.",
        ),
    ] = False,
) -> None:
    """Fit a row of the board on the whole cohort, and save it with its model card."""
    workspace = open_workspace()
    from bench.spec.procedures import PROCEDURES
    from bench.workspace import exporting

    about = exporting.export(workspace, name, output.expanduser(), force, with_features).description
    members = f", made of {', '.join(each.name for each in about.members)}"
    say(f"Exported {name}{members * (name in PROCEDURES)}. Its model card is README.md. Next:")
    trust = " --trust-code" * bool(about.plugins)
    say(f"  bench predict {shlex.quote(str(output))} INPUT...{trust}")


def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="An export.")],
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="Images, slides, feature files, folders, or one table."),
    ],
    weights: Annotated[list[str] | None, Option(help="A local checkpoint of an encoder.")] = None,
    features: Annotated[
        list[str] | None, Option(help="Imported features: FOLDER, or NAME=FOLDER for each set.")
    ] = None,
    column: Annotated[list[str] | None, Option(help="A column's header: patient=case_id.")] = None,
    root: Annotated[Path | None, Option(help="The images' folder. Default: the table's.")] = None,
    mpp: Annotated[float | None, Option(help="The µm/px of the files, over their own.")] = None,
    tiles: Annotated[bool, Option("--tiles", help="Each folder is one sample's tiles.")] = False,
    any_scale: Annotated[
        bool, Option("--any-scale", help="Accept kinds and scales of image that training lacked.")
    ] = False,
    score: Annotated[bool, Option(help="Score a table that has labels.")] = True,
    leave_out_seen: Annotated[
        bool, Option("--leave-out-seen", help="Score only what did not overlap with training.")
    ] = False,
    other_patients: Annotated[
        bool, Option("--other-patients", help="Ids that match training ids are other people's.")
    ] = False,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Run the own encoders and heads in the export.")
    ] = False,
    weight: WeightOption = Weight.sample,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also save the predictions, to a new CSV file.")
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """Predict new samples with an export, or validate it on a table. It needs no workspace."""
    from bench.spec.params import COLUMNS

    if mpp is not None and not 0 < mpp < math.inf:
        raise SettingsError(f"--mpp: give a positive number, not {mpp:g}.")
    if output and output.exists():
        raise SettingsError(f"{output} exists. Name a new file.")
    from bench.workspace import predicting

    asked = predicting.Asked(
        weights=weights or (),
        features=features or (),
        columns=column_headers(column, COLUMNS),
        root=root,
        mpp=mpp,
        tiles=tiles,
        any_scale=any_scale,
        score=score,
        leave_out_seen=leave_out_seen,
        other_patients=other_patients,
        weight=weight,
        trust_code=trust_code,
    )
    outcome = predicting.predict(folder, inputs, asked)
    rows = outcome.predictions
    if output and rows:
        write_bytes(output, csv_text(rows, list(rows[0])).encode(errors="replace"))
    if outcome.scores:
        facts = {"statistics": {"level": outcome.level}}
        rows = with_intervals(outcome.scores, facts) if format.for_people else outcome.scores
    elif format.for_people and not any(row.get("in_training") for row in rows):
        rows = [{key: row[key] for key in row if key != "in_training"} for row in rows]
    if rows or format == Format.json:
        print_rows(rows, format)
    print_paragraph(["", *outcome.notes], format)
    if outcome.failures:
        raise BenchError.listing(outcome.failures)
