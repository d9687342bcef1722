"""`bench score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli.columns import column_headers
from bench.cli.estimates import Weight, WeightOption
from bench.cli.output import Format, FormatOption, print_paragraph, print_rows
from bench.report.cells import with_intervals


def score(
    table: Annotated[Path, Argument(help="With the columns patient, label and predicted.")],
    classes: Annotated[str, Option(help='Lowest first: "G1,G2,G3".')],
    nominal: Annotated[bool, Option("--nominal", help="The classes have no order.")] = False,
    column: Annotated[list[str] | None, Option(help="A column's header: predicted=pred.")] = None,
    weight: WeightOption = Weight.sample,
    replicates: Annotated[int, Option(help="How many times to resample the patients.")] = 2000,
    level: Annotated[float, Option(help="Of the intervals.")] = 0.95,
    seed: Annotated[int, Option(help="Of the resampling.")] = 0,
    format: FormatOption = Format.table,
) -> None:
    """Score predictions made elsewhere, with patient-cluster intervals. It needs no workspace."""
    from bench.board.table_scores import about_scores, score_table
    from bench.cohort.prediction_table import column_names, read_predictions
    from bench.spec.params import Cohort, Statistics
    from bench.spec.settings_file import check_settings

    names = check_settings({"table": str(table), "classes": classes}, Cohort, "--classes").classes
    asked = {"replicates": replicates, "level": level, "seed": seed}
    statistics = check_settings(asked, Statistics, "bench score")
    predictions = read_predictions(table, names, column_headers(column, column_names(names)))
    rows = score_table(predictions, names, nominal, statistics, weight)
    print_rows(with_intervals(rows, {"statistics": asked}) if format.for_people else rows, format)
    print_paragraph(["", *about_scores(predictions, statistics)], format)
