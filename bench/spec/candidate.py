"""candidate.yaml: encoder × view × pooling × head."""

import re
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from bench.spec.masks import Masks
from bench.spec.named import Named
from bench.spec.procedures import PROCEDURES
from bench.spec.settings_file import Settings
from bench.spec.view import View

FIXED_POOLINGS = ("mean",)
HDAB = "hdab"


class Folders(Settings):
    whole: str
    tiles: str


class EncoderChoice(Named):
    weights: str | None = None
    masks: Masks | None = None
    features: str | Folders | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.name is None) == (self.features is None):
            raise ValueError("give an encoder's name, or {features: FOLDER}.")
        if self.weights and self.name in (None, HDAB):
            raise ValueError("`weights` goes with the name of a pretrained encoder. Remove it.")
        if self.masks and self.name != HDAB:
            raise ValueError(f"`masks` goes with {HDAB} alone. Remove it.")
        return self


class PoolingChoice(Named):
    name: str = "mean"
    width: int = Field(128, ge=1, le=4096)

    _WITHOUT_OPTIONS = FIXED_POOLINGS

    @property
    def learned(self) -> bool:
        return self.name not in FIXED_POOLINGS


class Solver(Named):
    name: Literal["exact", "adamw"] = "exact"
    rate: float = Field(0.01, gt=0, le=1)
    epochs: int = Field(500, ge=1, le=100_000)
    patience: int = Field(30, ge=1)

    _WITHOUT_OPTIONS = ("exact",)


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
    head: Annotated[str, StringConstraints(to_lower=True)]
    labels: Literal["hard", "partial"] = "hard"
    solver: Solver = Solver()
    grid: Grid = Grid()

    @property
    def full_grid(self) -> Grid:
        """The grid with its defaults written out, strongest regularisation first."""
        default = DEFAULT_GRIDS[self.solver.name]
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

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_follow(cls, given: Any) -> Any:
        """A learned pooling needs adamw, and a folder for each view means both views."""
        if not isinstance(given, dict):
            return given
        pooling, encoder = given.get("pooling") or "mean", given.get("encoder")
        name = pooling.get("name", "mean") if isinstance(pooling, dict) else pooling
        follows = {} if str(name).lower() in FIXED_POOLINGS else {"solver": "adamw"}
        if isinstance(encoder, dict) and isinstance(encoder.get("features"), dict):
            follows["view"] = "whole+tiles"
        return follows | given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        pooling, one_folder = self.pooling.name, isinstance(self.encoder.features, str)
        if self.solver.name == "exact" and any(self.grid.dropout):
            raise ValueError("the exact solver has no dropout. Add `solver: adamw`, or remove it.")
        if self.encoder.features and one_folder == (self.view.name == "whole+tiles"):
            raise ValueError("whole+tiles goes with {features: {whole: FOLDER, tiles: FOLDER}}.")
        if self.pooling.learned and self.solver.name == "exact":
            raise ValueError(f"the exact solver cannot train {pooling}. Use `solver: adamw`.")
        unstated = one_folder and "view" not in self.model_fields_set
        if self.pooling.learned and self.view.name == "whole" and not unstated:
            raise ValueError(
                f"the pooling {pooling} needs tiles, not a whole field. Use `view: tiles`."
            )
        return self
