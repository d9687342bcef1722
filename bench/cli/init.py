"""`bench init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.compute.progress import say
from bench.spec.errors import SettingsError


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the workspace goes.")],
    recipe: Annotated[
        str | None, Option(help="tp53, ebhi, ubc-ocean, bracs, or demo (synthetic; the default).")
    ] = None,
    table: Annotated[Path | None, Option(help="Your own label table.")] = None,
    root: Annotated[Path | None, Option(help="The images' folder. Default: the table's.")] = None,
    classes: Annotated[
        str | None, Option(help='Lowest first: "G1,G2,G3". For bracs in three: "BT,AT,MT".')
    ] = None,
    nominal: Annotated[bool, Option("--nominal", help="The classes have no order.")] = False,
    bands: Annotated[str | None, Option(help='For counts: "12-20,21-80,81+".')] = None,
    column: Annotated[list[str] | None, Option(help="A column's header: patient=case_id.")] = None,
    pool: Annotated[
        str | None, Option(help="The first candidates: starter, p53-study or none.")
    ] = None,
    weights: Annotated[list[str] | None, Option(help="A local checkpoint: uni2-h=PATH.")] = None,
    patients: Annotated[Path | None, Option(help="A table of patients to reconcile.")] = None,
    keep_tma: Annotated[
        bool, Option("--keep-tma", help="ubc-ocean: keep tissue microarrays.")
    ] = False,
) -> None:
    """Start a workspace on your own table, a public collection or the synthetic demo."""
    from bench.workspace.creation import create

    if table and not classes:
        raise SettingsError('--table needs --classes, lowest first, as in --classes "G1,G2,G3".')
    options = {
        "recipe": recipe,
        "table": table,
        "root": root,
        "classes": classes,
        "nominal": nominal,
        "bands": bands and bands.split(","),
        "columns": _pairs("--column", column, "patient=case_id"),
        "patients": patients,
        "keep_tma": keep_tma,
    }
    checkpoints = {k: Path(v) for k, v in _pairs("--weights", weights, "uni2-h=PATH").items()}
    params = create(folder, {k: v for k, v in options.items() if v}, pool, checkpoints)
    cohort = " on the synthetic demo cohort" if params.cohort.synthetic else ""
    if params.cohort.caveat:
        say(params.cohort.caveat)
    say(f"Started a workspace{cohort}. Next:")
    say(f"  cd {shlex.quote(str(folder))} && dvc repro && bench leaderboard")


def _pairs(option: str, given: list[str] | None, example: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in given or []]
    if wrong := [name for name, _, value in pairs if not value]:
        raise SettingsError(f'{option} "{wrong[0]}": write name=value, as in {example}.')
    return {name.strip().lower(): value for name, _, value in pairs}
