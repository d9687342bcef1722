"""A candidate's `solver`: how its fits are trained."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from bench.spec.named import Named
from bench.spec.settings_file import stated

_FULL_BATCH = ("class_weights", "rate", "epochs", "patience")
OPTIONS = {
    "exact": _FULL_BATCH[:1],
    "adamw": _FULL_BATCH,
    "minibatch": (
        *_FULL_BATCH,
        *("batch", "schedule", "optimiser", "weight_decay", "bag_size", "temperature"),
    ),
}
_MINIBATCH = {
    "rate": 2e-3,
    "epochs": 20,
    "patience": 0,
    "batch": "auto",
    "schedule": "cosine",
    "optimiser": "adam",
    "weight_decay": 1e-3,
}
# Table 3 of the WSI-P2P study.
FINE_TUNING = {
    "rate": 2e-4,
    "epochs": 25,
    "batch": 8,
    "schedule": "one-cycle",
    "optimiser": "adamw",
    "weight_decay": 1e-4,
    "bag_size": 50,
}

Count = Annotated[int, Field(ge=1, le=1_000_000)] | Literal["all"]


class Solver(Named):
    """The defaults here are the p53 study's `adamw`."""

    name: Literal["exact", "adamw", "minibatch"] = "exact"
    class_weights: Literal["none", "balanced"] = "none"
    rate: float = Field(0.01, gt=0, le=1)
    epochs: int = Field(500, ge=1, le=100_000)
    patience: int = Field(30, ge=0)  # 0 never stops early
    batch: Count | Literal["auto"] = "all"
    schedule: Literal["constant", "cosine", "one-cycle"] = "constant"
    optimiser: Literal["adam", "adamw"] = "adamw"
    weight_decay: float = Field(0, ge=0, le=100)
    bag_size: Count = "all"
    temperature: float = Field(1, ge=0.01, le=100)

    def written_out(self) -> dict[str, Any]:
        return self.model_dump(include={"name", *OPTIONS[self.name]})

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_solver(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if isinstance(given, dict) and str(given.get("name")).strip().lower() == "minibatch":
            return _MINIBATCH | stated(given)
        return given


def place_of(key: str) -> str:
    if key in ("C", "dropout"):
        return " It goes under `grid`."
    return " It goes under `solver`." if key in OPTIONS["minibatch"] else ""


def simplest_solver(options: set[str]) -> str:
    """The first one that has these options."""
    known = options & set(OPTIONS["minibatch"])
    return next(name for name, own in OPTIONS.items() if known <= set(own))
