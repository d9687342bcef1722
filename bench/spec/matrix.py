"""`matrix:` in a candidate file: one candidate for each combination of its lists."""

import math
from itertools import product
from typing import Any

from bench.spec import limits
from bench.spec.errors import SettingsError


def expand_matrix(given: Any, source: str) -> list[Any]:
    """Each name is the file's `name` and then the combination's values, or fills its `{key}`s."""
    if not isinstance(given, dict) or "matrix" not in given:
        return [given]
    base = {key: value for key, value in given.items() if key != "matrix"}
    matrix = given["matrix"]
    if not isinstance(matrix, dict) or not matrix or [] in matrix.values():
        raise SettingsError(f"{source}: matrix: give lists, as in `head: [softmax, coral]`.")
    if twice := [key for key in matrix if key in base or key == "name"]:
        raise SettingsError(
            f"{source}: matrix: set `{twice[0]}` in the matrix or outside it, once."
        )
    lists = [_values(values) for values in matrix.values()]
    size = math.prod(map(len, lists))
    limits.check_limit(f"{source}: matrix", "candidates", size, limits.MATRIX_CANDIDATES)
    worded = [list(zip(values, level_words(values), strict=True)) for values in lists]
    candidates = []
    for cell in product(*worded):
        chosen, words = (dict(zip(matrix, part, strict=True)) for part in zip(*cell, strict=True))
        candidates.append(base | chosen | {"name": _name(base.get("name", ""), words)})
    settings = sum(_grid_size(each.get("grid")) for each in candidates)
    limits.check_limit(f"{source}: matrix", "settings in all", settings, limits.MATRIX_SETTINGS)
    return candidates


def _values(given: Any) -> list[Any]:
    if isinstance(given, str):
        return [value.strip() for value in given.split(",")]
    return given if isinstance(given, list) else [given]


def _grid_size(grid: Any) -> int:
    return math.prod(len(_values(each)) for each in grid.values()) if isinstance(grid, dict) else 1


def _name(stem: Any, words: dict[str, str]) -> Any:
    if not isinstance(stem, str):
        return stem
    unplaced = [word for key, word in words.items() if f"{{{key}}}" not in stem]
    for key, word in words.items():
        stem = stem.replace(f"{{{key}}}", word)
    return "-".join(filter(None, [stem, *unplaced]))


def level_words(values: list[Any]) -> list[str]:
    """Numbered where they would be alike, as for `a/features` and `b/features`."""
    words = [_word(value) for value in values]
    return [f"{word}-{n}" if words.count(word) > 1 else word for n, word in enumerate(words, 1)]


def _word(value: Any, depth: int = 3) -> str:
    """`{features: runs/uni}` gives `uni`, and `{name: tiles, size: 256}` gives `tiles-256`."""
    if isinstance(value, dict | list):
        parts = list(value.values() if isinstance(value, dict) else value)[: 8 * bool(depth)]
        return "-".join(_word(part, depth - 1) for part in parts)
    return str(value).rstrip("/\\").replace("\\", "/").rpartition("/")[2]
