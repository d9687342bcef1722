"""A candidate's `view`: which pixels of a sample its encoder sees."""

from typing import Literal

from pydantic import Field

from bench.spec.masks import WHITE
from bench.spec.named import Named


class View(Named):
    name: Literal["whole", "tiles", "whole+tiles"] = "whole"
    size: int = Field(224, ge=16, le=4096)
    min_tissue: float = Field(0.2, ge=0, le=1)
    max_tiles: int = Field(64, ge=1)
    white: int = Field(WHITE, ge=1, le=256)

    _WITHOUT_OPTIONS = ("whole",)

    @property
    def parts(self) -> list["View"]:
        """The view of each feature set that this one needs."""
        if self.name == "whole+tiles":
            return [View(), self.model_copy(update={"name": "tiles"})]
        return [self]
