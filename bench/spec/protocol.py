"""The `protocol` of params.yaml: how the cohort is split."""

from typing import Literal

from pydantic import Field

from bench.spec.settings_file import Settings


class Protocol(Settings):
    repeats: int = Field(3, ge=1, le=100)
    outer_folds: int = Field(5, ge=2, le=100)
    inner_folds: int = Field(3, ge=2, le=100)
    seed: int = Field(0, ge=0)
    holdout: Literal["patient"] = "patient"
