"""params.yaml: the cohort, the protocol and the statistics."""

from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from bench.spec import limits
from bench.spec.counts import Interval, parse_interval
from bench.spec.errors import not_one_of
from bench.spec.masks import Masks
from bench.spec.protocol import Protocol
from bench.spec.settings_file import Settings
from bench.spec.text import fold

COLUMNS = ("path", "sample", "patient", "label", "site", "lesion", "field", "canonical", "mpp")

_P53_SIZES = {
    "classes": ["Small", "Medium", "Large"],
    "bands": {"Small": "12-20", "Medium": "21-80", "Large": "81+"},
}
RECIPE_DEFAULTS: dict[str, dict[str, Any]] = {
    "demo": _P53_SIZES | {"root": "synthetic-images"},
    "tp53": _P53_SIZES,
    "ebhi": {
        "classes": ["Normal", "Low-grade IN", "High-grade IN", "Adenocarcinoma"],
        "ignore_labels": ["Polyp", "Serrated adenoma"],
    },
    "ubc-ocean": {"classes": ["CC", "EC", "HGSC", "LGSC", "MC"], "nominal": True, "slides": True},
    "bracs": {"classes": ["N", "PB", "UDH", "FEA", "ADH", "DCIS", "IC"], "slides": True},
}


class Cohort(Settings):
    recipe: str | None = None
    table: str | None = None
    root: str | None = None
    patients: str | None = None
    classes: list[str]
    nominal: bool = False
    bands: dict[str, str] = {}
    columns: dict[str, str] = {}
    ignore_labels: list[str] = []
    sources: list[str] = []  # the collections or hospitals that its slides come from
    numbered_per_patient: list[Literal["lesion", "field"]] = []
    near_duplicates: Literal["join", "report"] = "join"
    not_copies: list[tuple[str, str]] = []
    slides: bool | None = None  # unset: each file's format and size decide
    keep_tma: bool = False
    seed: int = Field(0, ge=0, le=limits.SEED)

    @property
    def caveat(self) -> str | None:
        """What a reader of this cohort's scores must be told."""
        if self.recipe != "ubc-ocean" or "patient" in self.columns:
            return None
        return (
            "UBC-OCEAN has no patient ids, so one image counts as one patient. "
            "If a patient gave several, the scores may be too high."
        )

    @property
    def synthetic(self) -> bool:
        return self.recipe == "demo"

    @property
    def main_metric(self) -> str:
        return "balanced_accuracy" if self.nominal else "qwk"

    @property
    def band_intervals(self) -> list[Interval]:
        """One interval for each class, or none where labels are not counts."""
        return [_band(self.bands[name]) for name in self.classes] if self.bands else []

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        recipe = str(given.get("recipe") or "null").strip().lower()
        if recipe != "null" and recipe not in RECIPE_DEFAULTS:
            raise ValueError(f"the recipe {not_one_of(recipe, RECIPE_DEFAULTS)}")
        return given if recipe == "null" else RECIPE_DEFAULTS[recipe] | given | {"recipe": recipe}

    @field_validator("classes", "ignore_labels", "sources", "numbered_per_patient", mode="before")
    @classmethod
    def _split_commas(cls, given: Any) -> Any:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else given

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str]) -> list[str]:
        if len(classes) < 2 or len(set(map(fold, classes)) - {""}) < len(classes):
            raise ValueError("list two or more different classes, lowest first.")
        if len(classes) > limits.CLASSES:
            raise ValueError(limits.too_many("classes", len(classes), limits.CLASSES))
        if any("|" in name for name in classes):
            raise ValueError('"|" separates the classes of a label, so no class may contain it.')
        return classes

    @field_validator("bands", mode="before")
    @classmethod
    def _bands_as_text(cls, given: Any, info: Any) -> Any:
        """Takes a list in class order for a mapping, and `[12, 20]` for `12-20`."""
        classes = info.data.get("classes", [])
        given = given.split(",") if isinstance(given, str) else given
        if isinstance(given, list):
            if len(given) != len(classes):
                raise ValueError("give one band for each class.")
            given = dict(zip(classes, given, strict=True))
        if not isinstance(given, dict):
            return given
        spelled = {fold(name): name for name in classes}
        bands = {spelled.get(fold(name), name): _band_text(band) for name, band in given.items()}
        if len(bands) < len(given):
            raise ValueError("a class has two bands. Keep one.")
        return bands

    @field_validator("not_copies", mode="before")
    @classmethod
    def _pairs(cls, given: Any) -> Any:
        if not isinstance(given, list) or any(
            not isinstance(pair, list | tuple) or len(pair) != 2 for pair in given
        ):
            raise ValueError("list pairs of sample ids, as in [[a.png, b.png], [c.png, d.png]].")
        return given

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, str]) -> dict[str, str]:
        columns = {fold(name): header for name, header in columns.items()}
        for name in columns:
            if name not in COLUMNS:
                raise ValueError(f"{not_one_of(name, COLUMNS)} Ours comes first: patient=case_id.")
        return columns

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.recipe is None) == (self.table is None):
            raise ValueError("give either `recipe` or `table`.")
        if self.recipe and not self.root:
            raise ValueError(f"the recipe {self.recipe} needs `root`, the downloaded folder.")
        if self.keep_tma and self.recipe != "ubc-ocean":
            raise ValueError("`keep_tma` goes with the recipe ubc-ocean. Remove it.")
        if self.bands and set(self.bands) != set(self.classes):
            raise ValueError(f"give one band for each of {', '.join(self.classes)}.")
        if any(lower.high >= upper.low for lower, upper in pairwise(self.band_intervals)):
            raise ValueError("bands must rise with the classes and not overlap, as 12-20, 21-80.")
        for name, band in zip(self.classes, self.band_intervals, strict=False):
            if (count := parse_interval(name)) and count.overlap(band) != count:
                raise ValueError(
                    f'the label "{name}" could be that class or a count, which means another. '
                    f'Rename the classes, as in "Score {name}", or remove `bands`.'
                )
        if both := set(map(fold, self.classes)) & set(map(fold, self.ignore_labels)):
            raise ValueError(f'"{min(both)}" is in `classes` and `ignore_labels`. Keep it in one.')
        return self


class Statistics(Settings):
    replicates: int = Field(2000, ge=10, le=limits.REPLICATES)
    level: float = Field(0.95, gt=0, lt=1)
    seed: int = Field(0, ge=0, le=limits.SEED)
    comparisons: list[tuple[str, str]] = []


class Robustness(Masks):
    blur: float = Field(2.0, gt=0, le=100)  # the Gaussian's standard deviation, in pixels


class Params(Settings):
    read_by_dvc: ClassVar[bool] = True

    cohort: Cohort
    protocol: Protocol = Protocol()
    statistics: Statistics = Statistics()
    robustness: Robustness = Robustness()


def _band(text: str) -> Interval:
    if interval := parse_interval(text):
        return interval
    raise ValueError(f'the band "{text}" is not an interval such as 12-20 or 81+.')


def _band_text(band: Any) -> str:
    if isinstance(band, list) and len(band) in (1, 2):
        high = str(band[1]) if len(band) == 2 else ""
        unbounded = high.lower() in ("", "~", "null", "none", ".inf", "inf")
        return f"{band[0]}+" if unbounded else f"{band[0]}-{high}"
    return str(band)
