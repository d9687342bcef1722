"""The entry point. Commands import their heavy libraries themselves, so `bench` starts at once."""

import gc
import io
import sys

import typer

from bench.cli.analyses import compare, explain, robustness
from bench.cli.anova import anova
from bench.cli.candidates import candidates, encoders, submit, withdraw
from bench.cli.doctor import doctor
from bench.cli.endings import clean_ending
from bench.cli.export import export, predict
from bench.cli.init import init
from bench.cli.inspection import audit, query, verify
from bench.cli.leaderboard import leaderboard
from bench.cli.report import report
from bench.cli.repro import repro
from bench.cli.score import score
from bench.cli.show import show
from bench.cli.stage import stage
from bench.cli.sweep import sweep
from bench.compute.memory import reuse_freed_memory

app = typer.Typer(
    help="Foldwise: which encoder and head is best on your cohort, and how good is it really?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(init, submit, repro, withdraw, candidates, encoders),
    *(leaderboard, show, compare, robustness, explain, sweep),
    *(audit, verify, query, report, export, predict),
    *(score, anova, doctor),
):
    app.command()(command)
app.command(hidden=True)(stage)


def main() -> None:
    # Importing torch makes a million objects, which the collector would scan again and again.
    gc.set_threshold(100_000)
    reuse_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with clean_ending():
            app(prog_name="bench")
    finally:
        gc.freeze()
