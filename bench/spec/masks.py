"""Thresholds that the p53 study leaves unstated."""

from pydantic import Field

from bench.spec.settings_file import Settings

WHITE = 220


class Masks(Settings):
    white: int = Field(WHITE, ge=1, le=256)  # tissue has a channel darker than this
    dab_threshold: float = Field(0.3, gt=0)  # optical density
