"""The `protocol` of params.yaml: how the cohort is split."""

from typing import Literal

from pydantic import Field

from bench.spec.settings_file import Settings

Holdout = Literal["patient", "site"]


class Protocol(Settings):
    repeats: int = Field(3, ge=1, le=100)
    outer_folds: int = Field(5, ge=2, le=100)
    inner_folds: int = Field(3, ge=2, le=100)
    seed: int = Field(0, ge=0)
    # Sites set their own outer folds, so `repeats` and `outer_folds` then go unused.
    holdout: Holdout = "patient"
    min_site_patients: int = Field(5, ge=1)  # smaller sites are held out in groups
    min_gap_patients: int = Field(20, ge=1)  # smaller sites would set the gap by chance
