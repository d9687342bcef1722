"""A sweep's file: a base candidate, and the factors to cross."""

import math
from typing import Any

from pydantic import Field, field_validator

from bench.spec import limits
from bench.spec.errors import not_one_of
from bench.spec.grid import levels_of
from bench.spec.pooling import POOLINGS, method_named
from bench.spec.settings_file import Settings
from bench.spec.solver import OPTIONS, simplest_solver
from bench.spec.text import fold

SECONDS = "seconds"
# Levels of these make different candidates. The other factors are keys of a grid.
PARTS = ("encoder", "view", "pooling", "head", "labels", "finetune", "solver")
_OPTIONS = {option for method in POOLINGS.values() for option in method.options} - {"form"}
_SETTINGS = ("C", "dropout", *OPTIONS["minibatch"], *sorted(_OPTIONS))


class Reporting(Settings):
    response: str | None = None  # by default, the cohort's main metric
    interactions: bool = False
    logit: bool = False
    drop_outliers: bool = False


class Sweep(Reporting):
    name: str | None = Field(None, max_length=60)  # by default, the file's
    base: dict[str, Any] | str
    factors: dict[str, Any]
    # By default, every inner fold of one repeat.
    replicates: int | None = Field(None, ge=1, le=limits.SWEEP_REPLICATES)

    @field_validator("factors")
    @classmethod
    def _crossable(cls, given: dict[str, Any]) -> dict[str, Any]:
        factors = {(name := _factor(key)): levels_of(name, each) for key, each in given.items()}
        if not factors or len(factors) < len(given):
            raise ValueError("name each factor once, with its levels: `dropout: [0.2, 0.5]`.")
        for key, levels in factors.items():
            if not 2 <= len(levels) <= limits.SWEEP_LEVELS:
                raise ValueError(
                    f'the factor "{key}" needs from 2 to {limits.SWEEP_LEVELS} levels. '
                    "Put them in brackets. What does not vary belongs in `base`."
                )
            if len({fold(str(level)) for level in levels}) < len(levels):
                raise ValueError(f'the factor "{key}" has a level twice. Remove one.')
        if (cells := math.prod(map(len, factors.values()))) > limits.SWEEP_CELLS:
            raise ValueError(limits.too_many("cells", cells, limits.SWEEP_CELLS))
        return factors

    def as_candidates(self, base: dict[str, Any], name: str) -> dict[str, Any]:
        """A candidate file with the factors in its `matrix` and `grid`, over `base`'s values."""
        matrix = {key: levels for key, levels in self.factors.items() if key in PARTS}
        grid = {key: levels for key, levels in self.factors.items() if key not in PARTS}
        given = {key: value for key, value in base.items() if key not in (*matrix, "name")}
        for part in ("view", "pooling", "solver"):
            if not isinstance(base.get(part), dict):
                continue
            options = {key: value for key, value in base[part].items() if key not in grid}
            if part in matrix:
                matrix[part] = [_with_options(part, level, options) for level in matrix[part]]
            else:
                given[part] = options
        if grid and isinstance(own := given.get("grid") or {}, dict):
            given["grid"] = own | grid
        solver = given.get("solver") or {}
        if "solver" not in matrix and isinstance(solver, dict) and not solver.get("name"):
            poolings = matrix.get("pooling", [given.get("pooling")])
            if shared := _shared_solver(
                poolings, {*solver, *grid}, "finetune" in (*given, *matrix)
            ):
                given["solver"] = {"name": shared} | solver
        return {"name": name} | given | ({"matrix": matrix} if matrix else {})


def _factor(key: str) -> str:
    """`pooling.top`, `solver.rate` and `grid.C` may be written in full."""
    part, _, option = key.strip().rpartition(".")
    name = option if part in ("", "pooling", "solver", "grid") else key
    if name not in (*PARTS, *_SETTINGS):
        raise ValueError(f"the factor {not_one_of(name, (*PARTS, *_SETTINGS))}")
    return name


def _with_options(part: str, level: Any, options: dict[str, Any]) -> Any:
    """A level keeps those of the base's options that it has."""
    own = {"name": level} if isinstance(level, str) else level
    if not isinstance(own, dict):
        return level
    name, method = str(own.get("name")).lower(), method_named(own.get("name"))
    has = {
        "view": () if name == "whole" else options,
        "pooling": (*(method.options if method else ()), "dropout", "weight_decay"),
        "solver": OPTIONS.get(name, OPTIONS["minibatch"]),
    }[part]
    kept = {
        key: value for key, value in options.items() if key in has and key not in ("name", *own)
    }
    return own | kept if kept else level


def _shared_solver(poolings: list[Any], options: set[str], tunes: bool) -> str | None:
    """Where training options are set, one solver serves every cell, so that they mean one thing."""
    if not options & {"dropout", *OPTIONS["minibatch"]} - set(OPTIONS["exact"]):
        return None
    methods = [method_named(n.get("name") if isinstance(n, dict) else n) for n in poolings]
    if tunes or any(each and each.learned for each in methods):
        return "minibatch"
    return simplest_solver(options | {"epochs"})
