"""`matrix:` in a candidate file: one candidate for each combination of its lists."""

import math
from itertools import product
from typing import Any

from bench.spec.errors import SettingsError

MOST_CANDIDATES = 1000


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
    lists = [values if isinstance(values, list) else [values] for values in matrix.values()]
    if (size := math.prod(map(len, lists))) > MOST_CANDIDATES:
        raise SettingsError(
            f"{source}: matrix: {size:,} candidates; the most is {MOST_CANDIDATES:,}."
        )
    cells = [dict(zip(matrix, values, strict=True)) for values in product(*lists)]
    return [base | cell | {"name": _name(base.get("name", ""), cell)} for cell in cells]


def _name(stem: Any, cell: dict[str, Any]) -> Any:
    if not isinstance(stem, str):
        return stem
    words = {key: _word(value) for key, value in cell.items()}
    unplaced = [word for key, word in words.items() if f"{{{key}}}" not in stem]
    for key, word in words.items():
        stem = stem.replace(f"{{{key}}}", word)
    return "-".join(filter(None, [stem, *unplaced]))


def _word(value: Any, depth: int = 3) -> str:
    """`{features: runs/uni}` gives `uni`, and `{name: tiles, size: 256}` gives `tiles-256`."""
    if isinstance(value, dict | list):
        parts = list(value.values() if isinstance(value, dict) else value)[: 8 * bool(depth)]
        return "-".join(_word(part, depth - 1) for part in parts)
    return str(value).rstrip("/\\").replace("\\", "/").rpartition("/")[2]
