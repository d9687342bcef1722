"""Lists inside sentences."""

from collections.abc import Iterable

from bench.spec.text import first_few


def joined(items: Iterable[str], word: str = "and") -> str:
    *most, last = items
    return f"{', '.join(most)} {word} {last}" if most else last


def quoted(names: Iterable[str]) -> str:
    return joined(f'"{name}"' for name in names)


def rows_named(numbers: Iterable[int]) -> str:
    listed = list(map(str, numbers))
    return f"{'row' if len(listed) == 1 else 'rows'} {first_few(listed, 10)}"
