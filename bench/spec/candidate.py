"""candidate.yaml: encoder × view × pooling × head."""

import re
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from bench.spec.grid import Setting, full_grid, settings_of
from bench.spec.masks import Masks
from bench.spec.named import Named
from bench.spec.plugin import (
    ESTIMATOR,
    EstimatorSetting,
    Pin,
    argument,
    estimator_grid,
    estimator_settings,
    is_plugin,
)
from bench.spec.pooling import PoolingChoice, method_named
from bench.spec.procedures import PROCEDURES
from bench.spec.settings_file import Settings, stated
from bench.spec.solver import FINE_TUNING, Count, Solver, place_of, simplest_solver
from bench.spec.view import View

HDAB = "hdab"
RANDOM_WEIGHTS = "random"
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off")


class Folders(Settings):
    whole: str
    tiles: str


class EncoderChoice(Named):
    weights: str | None = None
    masks: Masks | None = None
    features: str | Folders | None = None
    options: dict[str, Any] | None = None  # a plug-in's arguments
    pin: Pin | None = None

    @field_validator("options")
    @classmethod
    def _typed(cls, given: dict[str, Any] | None) -> dict[str, Any] | None:
        if given and "weights" in given:
            raise ValueError("`weights` goes beside the encoder's name, where it is hashed.")
        return argument(given) or None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.name is None) == (self.features is None):
            raise ValueError("give an encoder's name, or {features: FOLDER}.")
        if self.weights and self.name in (None, HDAB):
            raise ValueError("`weights` goes with the name of a pretrained encoder. Remove it.")
        if self.masks and self.name != HDAB:
            raise ValueError(f"`masks` goes with {HDAB} alone. Remove it.")
        if self.options and not is_plugin(self.name):
            raise ValueError("`options` goes with an encoder of your own. Remove it.")
        if self.weights == RANDOM_WEIGHTS and is_plugin(self.name):
            raise ValueError(
                "an encoder of your own draws its own random weights. Remove `weights`."
            )
        return self


class FineTuning(Settings):
    unfreeze: Count = "all"  # how many of the backbone's blocks, from the top
    augment: bool = True

    @classmethod
    def _elsewhere(cls, key: str) -> str:
        return place_of(key)


class Candidate(Settings):
    name: str = Field(max_length=100)
    encoder: EncoderChoice
    view: View = View()
    pooling: PoolingChoice = PoolingChoice()
    head: str
    head_pin: Pin | None = None
    labels: Literal["hard", "partial"] = "hard"
    finetune: FineTuning | None = None
    solver: Solver = Solver()
    grid: dict[str, Any] = Field({}, validate_default=True)

    @property
    def is_estimator(self) -> bool:
        return _is_estimator(self.head_pin)

    @property
    def base_setting(self) -> Setting:
        if self.is_estimator:
            return EstimatorSetting(pooling=self.pooling)
        return Setting(pooling=self.pooling, solver=self.solver)

    @property
    def settings(self) -> list[Setting]:
        return (estimator_settings if self.is_estimator else settings_of)(
            self.grid, self.base_setting
        )

    @property
    def trains_on_tiles(self) -> bool:
        """Otherwise each bag is pooled once, and the head is linear."""
        return self.pooling.learned or self.solver.name == "minibatch"

    @classmethod
    def _elsewhere(cls, key: str) -> str:
        return place_of(key)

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

    @field_validator("head")
    @classmethod
    def _any_case(cls, head: str) -> str:
        return head if is_plugin(head) else head.lower()

    @field_validator("grid")
    @classmethod
    def _with_defaults(cls, given: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if not {"pooling", "solver"} <= info.data.keys():  # they have errors of their own
            return given
        if _is_estimator(info.data.get("head_pin")):
            return estimator_grid(given)
        base = Setting(pooling=info.data["pooling"], solver=info.data["solver"])
        return full_grid(stated(given), base)

    @model_validator(mode="before")
    @classmethod
    def _defaults_that_follow(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        # A bare `finetune:` asks for it.
        switch = str(given.get("finetune", "no")).lower()
        if switch in ("", *_YES, *_NO):
            given = given | {"finetune": None if switch in _NO else {}}
        given = stated(given)
        encoder = given.get("encoder")
        if isinstance(encoder, dict) and isinstance(encoder.get("features"), dict):
            given.setdefault("view", "whole+tiles")
        if not _is_estimator(given.get("head_pin")):
            return given | _training(given)
        if given.pop("solver", ESTIMATOR) not in (ESTIMATOR, {"name": ESTIMATOR}):
            raise ValueError("an estimator fits itself. Remove `solver`; its options go in `grid`.")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        pooling, one_folder = self.pooling.name, isinstance(self.encoder.features, str)
        if self.encoder.features and one_folder == (self.view.name == "whole+tiles"):
            raise ValueError("whole+tiles goes with {features: {whole: FOLDER, tiles: FOLDER}}.")
        if self.encoder.features and self.view.options_given() - {"name"}:
            raise ValueError(
                "imported features are already tiled, so a view's options would do nothing. "
                "Remove them. To train on fewer tiles, use `solver: {bag_size: 50}`."
            )
        if self.is_estimator and (self.pooling.learned or self.finetune or self.labels != "hard"):
            raise ValueError(
                "an estimator takes the pooling mean, max or min, hard labels and a frozen "
                "encoder. For the others, write the head as a link."
            )
        if self.finetune and is_plugin(self.encoder.name):
            raise ValueError("an encoder of your own cannot be fine-tuned. Remove `finetune`.")
        if self.pooling.learned and self.solver.name == "exact":
            raise ValueError(f"the exact solver cannot train {pooling}. Remove `solver`.")
        unstated = one_folder and "view" not in self.model_fields_set
        if self.pooling.learned and self.view.name == "whole" and not unstated:
            raise ValueError(
                f"the pooling {pooling} needs tiles, not a whole field. Use `view: tiles`."
            )
        if not self.pooling.method.ordinal and self.head != "softmax":
            raise ValueError(f"{pooling} has a branch for each class. Use `head: softmax`.")
        if self.finetune and self.encoder.name in (None, HDAB):
            raise ValueError("`finetune` needs a neural encoder, such as `encoder: resnet18`.")
        if self.finetune and (self.solver.name != "minibatch" or self.view.name == "whole+tiles"):
            raise ValueError("`finetune` takes the minibatch solver, and one view: whole or tiles.")
        return self


def _is_estimator(pin: Any) -> bool:
    return (pin.get("kind") if isinstance(pin, dict) else getattr(pin, "kind", None)) == ESTIMATOR


def _training(given: dict[str, Any]) -> dict[str, Any]:
    """The simplest solver that can do what is asked, with the pooling's budget as its defaults."""
    pooling, solver, grid = (given.get(key, {}) for key in ("pooling", "solver", "grid"))
    pooling, solver = ({"name": n} if isinstance(n, str) else n for n in (pooling, solver))
    if not all(isinstance(each, dict) for each in (pooling, solver, grid)):
        return {}
    # The papers give these two as part of the method, so they may be written there.
    moved = {key: pooling[key] for key in ("dropout", "weight_decay") if key in pooling}
    if twice := [key for key in moved if key in grid or key in solver]:
        raise ValueError(f"`{twice[0]}` is set twice. Keep it in one place.")
    pooling, grid = {k: v for k, v in pooling.items() if k not in moved}, grid | moved
    method, solver = method_named(pooling.get("name")), stated(solver)
    on_tiles = "finetune" in given or (method and method.learned)
    solver.setdefault("name", "minibatch" if on_tiles else simplest_solver({*solver, *grid}))
    if method and str(solver["name"]).lower() == "minibatch":
        solver = (FINE_TUNING if "finetune" in given else method.budget) | solver
    return {"pooling": pooling, "solver": solver, "grid": grid}
