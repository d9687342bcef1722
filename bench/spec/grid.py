"""A candidate's `grid`: the settings that inner validation chooses among."""

import math
from itertools import product
from typing import Any, Self

from pydantic import Field, ValidationError

from bench.spec import limits
from bench.spec.errors import not_one_of
from bench.spec.pooling import PoolingChoice
from bench.spec.settings_file import EMPTY, Settings, problem_of
from bench.spec.solver import Solver
from bench.spec.typed_values import listed

LAYER_OPTIONS = ("embedding", "scorer", "hidden")

Grid = dict[str, list[Any]]

_DEFAULTS: dict[str, Grid] = {
    "exact": {"C": [0.01, 0.1, 1, 10], "dropout": [0]},
    "adamw": {"C": [0.1, 1, 10], "dropout": [0, 0.2]},
}


class Setting(Settings):
    """One cell of a grid: all that a fit is told."""

    C: float | None = Field(None, ge=1e-8, le=1e8)
    dropout: float = Field(0, ge=0, lt=1)
    pooling: PoolingChoice = PoolingChoice()
    solver: Solver = Solver()

    def options(self) -> dict[str, Any]:
        """Each key that a grid may have, with its value here."""
        own = {"C": self.C, "dropout": self.dropout}
        options = own | self.pooling.written_out() | self.solver.written_out()
        return {key: value for key, value in options.items() if key not in ("name", "form")}

    def changed(self, cell: dict[str, Any]) -> Self:
        parts = {"pooling": self.pooling.written_out(), "solver": self.solver.written_out()}
        given: dict[str, Any] = {"C": self.C, "dropout": self.dropout, **parts}
        for key, value in cell.items():
            next((part for part in parts.values() if key in part), given)[key] = value
        return self.model_validate(given)


def full_grid(given: dict[str, Any], base: Setting) -> Grid:
    """Checked, with its defaults written out, and the strongest regularisation first."""
    default = _DEFAULTS.get(base.solver.name, {"dropout": [base.pooling.method.dropout]})
    typed = {key: levels_of(key, levels) for key, levels in (default | given).items()}
    if (size := math.prod(map(len, typed.values()))) > limits.GRID_SETTINGS:
        raise ValueError(limits.too_many("settings", size, limits.GRID_SETTINGS))
    grid = {key: _checked_levels(key, levels, base) for key, levels in typed.items()}
    if "C" in grid:
        grid["C"].sort()
    grid["dropout"].sort(reverse=True)
    if base.solver.name == "exact" and any(grid["dropout"]):
        raise ValueError("the exact solver has no dropout. Add `solver: adamw`, or remove it.")
    settings_of(grid, base)
    return grid


def settings_of(grid: Grid, base: Setting) -> list[Setting]:
    return [_checked(base, dict(zip(grid, cell, strict=True))) for cell in product(*grid.values())]


def levels_of(key: str, given: Any) -> list[Any]:
    """A key's values, as a list. `hidden: 128,64` is one choice of layers."""
    if key in LAYER_OPTIONS and not isinstance(given, list):
        return [given]
    try:
        return listed(given)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _checked_levels(key: str, levels: list[Any], base: Setting) -> list[Any]:
    if key not in base.options():
        raise ValueError(
            f"with {base.pooling.name} and {base.solver.name}, {not_one_of(key, base.options())}"
        )
    if not levels or any(level in EMPTY for level in levels):
        raise ValueError(f"{key}: give one or more values, none of them empty.")
    if key in LAYER_OPTIONS and len(levels) > 1 and all(str(n).isdigit() for n in levels):
        raise ValueError(
            f"{key}: put each choice of layers in its own brackets, as in [[64], [128, 64]]."
        )
    values = [_checked(base, {key: level}).options()[key] for level in levels]
    return list({repr(value): value for value in values}.values())


def _checked(base: Setting, cell: dict[str, Any]) -> Setting:
    try:
        return base.changed(cell)
    except ValidationError as error:
        shown = ", ".join(f"{key}: {str(value)[:80]}" for key, value in cell.items())
        problem = problem_of(dict(error.errors()[0]))
        raise ValueError(f"{shown}: {problem}") from None
