"""candidate.yaml: encoder × view × pooling × head."""

import re
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from bench.spec.settings_file import Settings

PROCEDURES = ("selector", "ensemble")


class _Named(Settings):
    """A choice that is written as its name alone, or as a mapping with options."""

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given


class EncoderChoice(_Named):
    name: str | None = None
    features: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.name is None) == (self.features is None):
            raise ValueError("give an encoder's name, or {features: FOLDER}.")
        return self


class View(_Named):
    name: Literal["whole", "tiles"] = "whole"
    size: int = Field(224, ge=16, le=4096)
    min_tissue: float = Field(0.2, ge=0, le=1)
    max_tiles: int = Field(64, ge=1)
    white: int = Field(220, ge=1, le=256)

    def written_out(self) -> dict[str, Any]:
        return self.model_dump(include={"name"} if self.name == "whole" else None)

    @model_validator(mode="after")
    def _options_need_tiles(self) -> Self:
        if self.name == "whole" and self.model_dump(exclude_defaults=True):
            raise ValueError("these options set the tiling. Add `name: tiles`, or remove them.")
        return self


class PoolingChoice(_Named):
    name: str = "mean"


class Setting(Settings):
    """One cell of a grid."""

    C: float
    dropout: float = 0.0


class Grid(Settings):
    C: list[Annotated[float, Field(ge=1e-8, le=1e8)]] = Field([], min_length=1, max_length=100)
    dropout: list[Annotated[float, Field(ge=0, lt=1)]] = Field([], min_length=1, max_length=100)

    @field_validator("C", "dropout", mode="before")
    @classmethod
    def _one_value(cls, given: Any) -> Any:
        return given if isinstance(given, list) else [given]


DEFAULT_GRIDS = {
    "exact": Grid(C=[0.01, 0.1, 1, 10], dropout=[0]),
    "adamw": Grid(C=[0.1, 1, 10], dropout=[0, 0.2]),
}


class Candidate(Settings):
    name: str = Field(max_length=100)
    encoder: EncoderChoice
    view: View = View()
    pooling: PoolingChoice = PoolingChoice()
    head: str
    solver: Literal["exact", "adamw"] = "exact"
    grid: Grid = Grid()

    @property
    def full_grid(self) -> Grid:
        """The grid with its defaults written out, strongest regularisation first."""
        default = DEFAULT_GRIDS[self.solver]
        return Grid(
            C=sorted(set(self.grid.C or default.C)),
            dropout=sorted(set(self.grid.dropout or default.dropout), reverse=True),
        )

    @property
    def settings(self) -> list[Setting]:
        grid = self.full_grid
        return [Setting(C=c, dropout=dropout) for c, dropout in product(grid.C, grid.dropout)]

    @field_validator("name")
    @classmethod
    def _usable(cls, name: str) -> str:
        if name.casefold() in PROCEDURES:
            raise ValueError(f'"{name}" is kept for a procedure. Choose another name.')
        if re.search(r"@\d+$", name):
            raise ValueError("@ and a number mark an earlier version. Choose another name.")
        if not name or not name.isprintable():
            raise ValueError("give a name of printable characters, on one line.")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.solver == "exact" and any(self.grid.dropout):
            raise ValueError("the exact solver has no dropout. Add `solver: adamw`, or remove it.")
        return self
