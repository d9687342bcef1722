"""Counts and lists inside sentences."""

from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def first_few(items: list[str], most: int = 5) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def joined(items: Iterable[str], word: str = "and") -> str:
    *most, last = items
    return f"{', '.join(most)} {word} {last}" if most else last


def quoted(names: Iterable[str]) -> str:
    return joined(f'"{name}"' for name in names)


def rows_named(numbers: Iterable[int]) -> str:
    listed = list(map(str, numbers))
    return f"{'row' if len(listed) == 1 else 'rows'} {first_few(listed, 10)}"


def how_to_install(extra: str) -> str:
    return f'Run pip install ".[{extra}]" in the Foldwise checkout, or add [{extra}] to its wheel.'
