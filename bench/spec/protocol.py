"""The `protocol` of params.yaml: how the cohort is split."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from bench.spec import limits
from bench.spec.settings_file import Settings

Holdout = Literal["patient", "site"]
Scheme = Literal[Holdout, "published"]


class PublishedSplits(Settings):
    files: list[str] = []  # none: the split is in the cohort's own table
    column: str | None = None  # the header of a column of roles or of fold numbers
    repair: bool = False  # move each crossing component whole, where a leak would be refused
    draw_inner: bool = False  # draw inner folds even where validation sets are published

    @field_validator("files", mode="before")
    @classmethod
    def _one_file(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given


class Protocol(Settings):
    repeats: int = Field(3, ge=1, le=100)
    outer_folds: int = Field(5, ge=2, le=100)
    inner_folds: int = Field(3, ge=2, le=100)
    seed: int = Field(0, ge=0, le=limits.SEED)
    # Sites set their own outer folds, so `repeats` and `outer_folds` then go unused.
    holdout: Holdout = "patient"
    min_site_patients: int = Field(5, ge=1)  # smaller sites are held out in groups
    min_gap_patients: int = Field(20, ge=1)  # smaller sites would set the gap by chance
    splits: PublishedSplits | None = None  # also sets the repeats and the outer folds

    @property
    def scheme(self) -> Scheme:
        return "published" if self.splits else self.holdout

    @field_validator("splits", mode="before")
    @classmethod
    def _files_alone(cls, given: Any) -> Any:
        return {"files": given} if isinstance(given, str | list) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.splits and self.holdout == "site":
            raise ValueError("`splits` and `holdout: site` each set the folds. Keep one.")
        if (partitions := self.repeats * self.outer_folds * self.inner_folds) > limits.PARTITIONS:
            what = "partitions (repeats × outer_folds × inner_folds)"
            raise ValueError(limits.too_many(what, partitions, limits.PARTITIONS))
        return self
