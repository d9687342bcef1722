"""Messages and progress, on standard error."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LOG_LINES = 10
_SHOWING = threading.Lock()


def printable(text: str) -> str:
    """Users' text cannot move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def track(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """A bar on a terminal; a line now and then in a log. Work within other work shows nothing."""
    if not _SHOWING.acquire(blocking=False):
        yield from items
        return
    try:
        yield from _shown(items, total, description)
    finally:
        _SHOWING.release()


def _shown(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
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
