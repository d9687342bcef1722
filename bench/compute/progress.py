"""Messages and progress, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES = 10


def printable(text: str) -> str:
    """Users' text cannot move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def track(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """A bar on a terminal; a line now and then in a log."""
    if total and sys.stderr.isatty():
        from rich import progress
        from rich.console import Console
        from rich.markup import escape

        yield from progress.track(items, escape(description), total, console=Console(stderr=True))
        return
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > SECONDS_BETWEEN_LOG_LINES:
            say(f"{description}: {done:,} of {total:,}")
            last = time.monotonic()
