"""Errors that a user can put right. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Self

from bench.spec.text import fold

MOST_SHOWN = 1000


class BenchError(Exception):
    """The data or the run failed."""

    exit_status = 1

    def __init__(self, *problems: str) -> None:
        self.problems = problems
        heading = [f"{len(problems)} problems:"] if len(problems) > 1 else []
        rest = [f"... and {len(problems) - MOST_SHOWN:,} more."] * (len(problems) > MOST_SHOWN)
        super().__init__("\n".join([*heading, *problems[:MOST_SHOWN], *rest]))

    @classmethod
    def listing(cls, problems: Sequence[str]) -> Self:
        """One error that names every problem, so that one round of edits can fix them all."""
        return cls(*problems)


class SettingsError(BenchError):
    """A command or a settings file is wrong."""

    exit_status = 2


def suggestion(given: str, choices: Iterable[str]) -> str:
    """` Did you mean "x"?`, or nothing where no choice is close."""
    by_folded = {fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(fold(given), by_folded, n=1)
    return f' Did you mean "{by_folded[close[0]]}"?' if close else ""


def not_one_of(given: str, choices: Iterable[str]) -> str:
    listed = list(choices)
    return f'"{given}" is not one of {", ".join(listed)}.{suggestion(given, listed)}'
