"""`bench audit`, `bench verify` and `bench query`."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from bench.cli.columns import column_headers
from bench.cli.opening import open_workspace, staleness
from bench.cli.output import Format, FormatOption, print_rows
from bench.compute.progress import say
from bench.spec.errors import BenchError, SettingsError
from bench.splits.checks import Check
from bench.workspace.layout import Workspace


def audit(
    more_splits: Annotated[list[Path] | None, Argument(hidden=True, metavar="[FILE...]")] = None,
    table: Annotated[
        Path | None, Option(help="Any study's table of samples. It needs no workspace.")
    ] = None,
    splits: Annotated[
        list[Path] | None, Option(help="One or more split files. Default: columns of the table.")
    ] = None,
    column: Annotated[list[str] | None, Option(help="A column's header: split=Set.")] = None,
    root: Annotated[Path | None, Option(help="The images' folder. Default: the table's.")] = None,
    images: Annotated[bool, Option(help="Compare the images in the `path` column.")] = True,
    sheet: Annotated[Path | None, Option(help="A folder for pictures of near-duplicates.")] = None,
    permutations: Annotated[
        int | None, Option(min=0, max=100_000, help="Refit on this many permuted labels.")
    ] = None,
    inflation: Annotated[bool, Option("--inflation", help="Refit on a split by image.")] = False,
    candidate: Annotated[list[str] | None, Option(help="Refit these alone. Default: all.")] = None,
    format: FormatOption = Format.table,
) -> None:
    """Check the stored splits, or anyone's, for leakage. The exit status is 1 if a check fails."""
    if more_splits and not splits:
        raise SettingsError(f"{more_splits[0]}: put --table or --splits before it.")
    refit = inflation or permutations is not None
    if (refit and table) or (candidate and not refit):
        raise SettingsError(
            "--permutations and --inflation need a workspace; --candidate, one of them."
        )
    if table:
        from bench.splits.table_audit import COLUMNS, audit_table

        # An option takes one value, so the rest of `--splits a b c` arrive as arguments.
        files, folder = [*(splits or []), *(more_splits or [])], root or table.parent
        headers = column_headers(column, COLUMNS)
        _print_checks(audit_table(table, files, headers, folder if images else None, sheet), format)
    elif splits or column or root or sheet or not images:
        raise SettingsError("These options go with --table. A workspace has protocol.splits.")
    else:
        from bench.workspace.auditing import audit_workspace
        from bench.workspace.control_checks import request_controls

        if refit:
            request_controls(open_workspace(), permutations, inflation, candidate or [])
        _report(audit_workspace, format)


def verify(format: FormatOption = Format.table) -> None:
    """Recompute the board from the stored files. The exit status is 1 if any check fails."""
    from bench.workspace import verification

    _report(verification.verify, format)


def query(sql: str, format: FormatOption = Format.table) -> None:
    """Run read-only SQL over the views: manifest, splits, predictions and more."""
    from bench.workspace import views

    workspace = open_workspace()
    answer = views.query(workspace, sql)
    _say_what_is_read(workspace)
    print_rows(answer.rows, format, answer.columns)


def _report(check: Callable[[Workspace], list[Check]], format: Format) -> None:
    workspace = open_workspace()
    checks = check(workspace)
    _say_what_is_read(workspace)
    _print_checks(checks, format)


def _print_checks(checks: list[Check], format: Format) -> None:
    if format == Format.table:
        checks = [each._replace(detail=each.brief) for each in checks]
    print_rows([each._asdict() for each in checks], format)
    if any(each.status == "fail" for each in checks):
        raise Exit(1)


def _say_what_is_read(workspace: Workspace) -> None:
    from bench.board.notes import SYNTHETIC
    from bench.board.reading import Board

    with contextlib.suppress(BenchError):  # both commands work before there is a board
        board = Board(workspace.board)
        for note in staleness(workspace, board) + [SYNTHETIC] * board.facts["synthetic"]:
            say(note)
