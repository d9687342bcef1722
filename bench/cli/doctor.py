"""`bench doctor`."""

import typer

from bench.cli.output import Format, FormatOption, print_rows


def doctor(format: FormatOption = Format.table) -> None:
    """Show the devices, the precision, the extras, the cluster and access to weights."""
    from bench.workspace.doctor import examine

    findings = examine()
    print_rows([each._asdict() for each in findings], format)
    if any(each.status == "fail" for each in findings):
        raise typer.Exit(1)
