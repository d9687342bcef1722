"""The entry point. Commands import their heavy libraries themselves, so `bench` starts at once."""

import gc
import io
import signal
import sys

import typer

from bench.cli.analyses import compare, explain, robustness
from bench.cli.anova import anova
from bench.cli.candidates import candidates, encoders, submit, withdraw
from bench.cli.init import init
from bench.cli.inspection import audit, query, verify
from bench.cli.leaderboard import leaderboard
from bench.cli.report import report
from bench.cli.score import score
from bench.cli.show import show
from bench.cli.stage import stage
from bench.cli.sweep import sweep
from bench.compute.progress import say
from bench.spec.errors import BenchError

app = typer.Typer(
    help="Foldwise: which encoder and head is best on your cohort, and how good is it really?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(init, submit, withdraw, candidates, encoders),
    *(leaderboard, show, compare, robustness, explain, report),
    *(audit, verify, query),
    *(sweep, anova, score),
):
    app.command()(command)
app.command(hidden=True)(stage)


def main() -> None:
    # Importing torch makes a million objects, which the collector would scan again and again.
    gc.set_threshold(100_000)
    # Ending the process counts as Ctrl-C, so that work is saved and a submit is undone.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="bench")
    except (BenchError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(getattr(error, "exit_status", 1))
    finally:
        gc.freeze()
