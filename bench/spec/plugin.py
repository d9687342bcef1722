"""A user's own encoder or head, as a candidate names it and the registry pins it."""

import math
import re
from itertools import product
from typing import Any, Literal, Self

from pydantic import Field

from bench.spec import limits
from bench.spec.grid import Grid, Setting, levels_of
from bench.spec.settings_file import Settings

ESTIMATOR = "estimator"
_WORDS = {"true": True, "false": False, "none": None, "null": None, "~": None}


def is_plugin(name: Any) -> bool:
    return isinstance(name, str) and ":" in name and not name.strip().startswith("timm:")


class Pin(Settings):
    """One version of a plug-in. `bench submit` fills it in."""

    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")  # of its source
    folder: str | None = None  # where its module lies, unless Python finds that by itself
    installed: bool = False  # in site-packages, so no copy of it is kept
    weights: str | None = None  # their hash
    kind: Literal["encoder", "link", "estimator"] = "encoder"
    needs_order: bool = False


class EstimatorSetting(Setting):
    parameters: dict[str, Any] = {}

    def options(self) -> dict[str, Any]:
        return dict(self.parameters)

    def changed(self, cell: dict[str, Any]) -> Self:
        return self.model_copy(update={"parameters": self.parameters | cell})

    def __hash__(self) -> int:
        return hash(repr(self.parameters))


def estimator_grid(given: dict[str, Any]) -> Grid:
    """Its keys are the estimator's own, so only the estimator can check them."""
    grid = {}
    for key, levels in given.items():
        if levels in ("", []):
            raise ValueError(f"{key}: give one or more values.")
        values = argument(levels_of(key, levels))
        grid[key] = list({repr(value): value for value in values}.values())
    if (size := math.prod(map(len, grid.values()))) > limits.GRID_SETTINGS:
        raise ValueError(limits.too_many("settings", size, limits.GRID_SETTINGS))
    return grid


def estimator_settings(grid: Grid, base: Setting) -> list[Setting]:
    return [base.changed(dict(zip(grid, cell, strict=True))) for cell in product(*grid.values())]


def argument(given: Any) -> Any:
    """A settings file gives text, and a plug-in has no schema: what looks like a number is one."""
    if isinstance(given, list | tuple):
        return [argument(each) for each in given]
    if isinstance(given, dict):
        return {key: argument(value) for key, value in given.items()}
    if not isinstance(given, str | int | float | None):
        raise ValueError(f"give numbers, text or lists of them, not a {type(given).__name__}.")
    if not isinstance(given, str):
        return given
    if re.fullmatch(r"[-+]?(0|[1-9]\d*)", given):
        return int(given)
    if re.fullmatch(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,2})?", given):
        return float(given)
    return _WORDS.get(given.lower(), given)
