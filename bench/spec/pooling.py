"""A candidate's `pooling`: the methods, their options and their default budgets."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from bench.spec.errors import not_one_of
from bench.spec.named import Named
from bench.spec.settings_file import stated
from bench.spec.solver import place_of
from bench.spec.text import plain_number


class Method(NamedTuple):
    code: str  # in bench.heads.poolings
    options: dict[str, Any] = {}
    dropout: float = 0
    budget: dict[str, Any] = {}  # where it differs from the `minibatch` solver's
    learned: bool = True
    ordinal: bool = True


_ATTENTION = {"embedding": [128], "width": 64}
_CLAM = {"embedding": [512], "width": 256, "k": 8}
_DECAYED = {"weight_decay": 0.02}
_BRIEF = {"epochs": 10}
POOLINGS = {
    "mean": Method("fixed:Mean", learned=False),
    "max": Method("fixed:Max", learned=False),
    "min": Method("fixed:Min", learned=False),
    "attention": Method("attention:PlainAttention", _ATTENTION, 0.25, _DECAYED),
    "gated-attention": Method("attention:GatedAttention", _ATTENTION, 0.25, _DECAYED),
    "k-top": Method(
        "k_top:KTop", _ATTENTION | {"k": 5, "weighted": True, "warm_up": 0.2}, 0.25, _DECAYED
    ),
    "chowder": Method(
        "chowder:Chowder",
        {"form": "original", "scorer": [], "top": 5, "bottom": 5, "hidden": [200, 100]},
        0.2,
        {"epochs": 30, "rate": 3e-3, "optimiser": "adamw"},
    ),
    "clam-sb": Method("clam:SingleBranch", _CLAM, 0.25, _BRIEF),
    "clam-mb": Method("clam:ManyBranches", _CLAM, 0.25, _BRIEF, ordinal=False),
    "dsmil": Method("dsmil:Dsmil", {"width": 128}, 0.1, {"epochs": 30}),
    "transmil": Method("transmil:TransMil", {"width": 128}, 0.1, _BRIEF),
    "dtfd": Method("dtfd:Dtfd", {"embedding": [512], "width": 128, "groups": 4}, 0.25, _BRIEF),
    "ibmil": Method("ibmil:Ibmil", _ATTENTION | {"clusters": 8}, 0.25, _DECAYED),
    "mhim": Method("mhim:Mhim", _ATTENTION | {"hide_top": 0.02, "hide_random": 0.1}, 0.25, _BRIEF),
    "litemil": Method("litemil:LiteMil", {"width": 256}, 0.25, _BRIEF),
}
_FIVE_CONVOLUTIONS = {"scorer": [512, 256, 128, 64], "top": 20, "bottom": 10, "hidden": [128, 64]}
HEADS_OF_ATTENTION = {"transmil": 8, "litemil": 4}


def _widths(given: Any) -> Any:
    """Layers may be typed as `64`, `128,64`, `128-64` or `128x64`."""
    if isinstance(given, str):
        bare = re.sub(r"^\((.*?),?\)$", r"\1", plain_number(given))
        return re.split(r"\s*[-,x× ]\s*", bare)
    return [given] if isinstance(given, int) else given


Width = Annotated[int, Field(ge=1, le=8192)]
Layers = Annotated[
    tuple[Width, ...],
    BeforeValidator(_widths),
    Field(max_length=12),
]


class PoolingChoice(Named):
    """Each method has some of these options, and its own defaults for them."""

    name: str = "mean"
    embedding: Layers = ()
    width: Width = 128
    k: int = Field(5, ge=1, le=10_000)
    weighted: bool = True
    warm_up: float = Field(0.2, ge=0, lt=1)
    form: Literal["original", "five-convolution"] = "original"
    scorer: Layers = ()
    top: int = Field(5, ge=0, le=10_000)
    bottom: int = Field(5, ge=0, le=10_000)
    hidden: Layers = ()
    groups: int = Field(4, ge=1, le=100)
    clusters: int = Field(8, ge=2, le=100)
    hide_top: float = Field(0.02, ge=0, lt=1)
    hide_random: float = Field(0.1, ge=0, lt=1)

    @property
    def method(self) -> Method:
        return POOLINGS[self.name]

    @property
    def learned(self) -> bool:
        return self.method.learned

    @classmethod
    def _elsewhere(cls, key: str) -> str:
        return place_of(key)

    def options_given(self) -> set[str]:
        return self.model_fields_set

    def written_out(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"name", *self.method.options})

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_method(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if not isinstance(given, dict) or not (method := method_named(given.get("name"))):
            return given
        deep = str(given.get("form")).strip().lower() == "five-convolution"
        form = _FIVE_CONVOLUTIONS if deep else {}
        return method.options | form | stated(given)

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if name in ("abmil", "ab-mil"):  # the closest name, ibmil, is another method
            raise ValueError("ABMIL is called `attention` or `gated-attention` here.")
        if name not in POOLINGS:
            raise ValueError(not_one_of(name, POOLINGS))
        return name

    @model_validator(mode="after")
    def _buildable(self) -> Self:
        if not self.top + self.bottom:
            raise ValueError("`top` and `bottom` are both 0, which keeps no tile. Raise one.")
        if self.width % (heads := HEADS_OF_ATTENTION.get(self.name, 1)):
            raise ValueError(f"{self.name} has {heads} heads, so `width` must be a multiple of it.")
        return self


def method_named(name: Any) -> Method | None:
    return POOLINGS.get(str(name or "mean").strip().lower())
