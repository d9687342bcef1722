"""`bench anova`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bench.cli.anova_output import SectionOption, print_analysis
from bench.cli.output import Format, FormatOption
from bench.compute.progress import say


def anova(
    table: Annotated[Path, Argument(help="A CSV file or a workbook, with a row for each run.")],
    response: Annotated[str, Option(help="The column of scores.")],
    factors: Annotated[list[str], Option("--factor", help="A column of settings. Repeat it.")],
    block: Annotated[
        str | None, Option(help="A column, such as the seed, to fit but not conclude on.")
    ] = None,
    interactions: Annotated[
        bool, Option("--interactions", help="Also fit every pair of factors.")
    ] = False,
    logit: Annotated[
        bool, Option("--logit", help="Model the logit, as for AUROC. Means are transformed back.")
    ] = False,
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="For times and losses.")
    ] = False,
    drop_outliers: Annotated[
        bool, Option("--drop-outliers", help="Also show the analysis without the flagged rows.")
    ] = False,
    level: Annotated[float, Option(help="Of the intervals. Tests use 1 minus it.")] = 0.95,
    figures: Annotated[Path | None, Option(help="A folder for the figures.")] = None,
    section: SectionOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Find which factors move a score in any table of results. It needs no workspace."""
    from bench.cohort.results_table import read_results

    results = read_results(table, response, factors if block is None else [*factors, block])

    from bench.stats.anova.analysis import analyse
    from bench.stats.anova.results import Options

    options = Options(response, interactions, logit, lower_is_better, drop_outliers, block, level)
    analysis = analyse(results.factors, results.response, options, results.rows)
    if figures:
        from bench.board.anova_figures import draw_figures

        draw_figures(analysis, figures)
    print_analysis(analysis, format, section)
    if figures:
        say(f"The figures are in {figures}.")
