"""A candidate's `view`: which pixels of a sample its encoder sees."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidationInfo, field_validator, model_validator

from bench.spec import limits
from bench.spec.errors import not_one_of
from bench.spec.masks import WHITE
from bench.spec.named import Named
from bench.spec.settings_file import stated

SLIDE_MPP, FIELD_TILES = 0.5, 64
WSI_P2P = "wsi-p2p"
_EVERY_TILE = 1_000_000_000
_NAMES = ("whole", "tiles", "whole+tiles", WSI_P2P)
_WSI_P2P_OPTIONS = {
    "size": 512,
    "mpp": "native",
    "max_tiles": 50,
    "sampling": "random",
    "min_brightness": 25,
    "resize": 256,
}
# Left out at their defaults, so that these options do not discard the stored features of fields.
_WRITTEN_IF_SET = ("sampling", "seed", "min_brightness")


class View(Named):
    name: Literal["whole", "tiles", "whole+tiles"] = "whole"
    size: int = Field(224, ge=16, le=4096)
    min_tissue: float = Field(0.2, ge=0, le=1)
    max_tiles: int | None = Field(None, ge=1)  # unset: FIELD_TILES of a field, all of a slide
    white: int = Field(WHITE, ge=1, le=256)
    # Unset: SLIDE_MPP on a slide, native on a field.
    mpp: Annotated[float, Field(ge=0.05, le=100)] | Literal["native"] | None = None
    sampling: Literal["even", "random"] = "even"
    seed: int = Field(0, ge=0, le=limits.SEED)
    min_brightness: float = Field(0, ge=0, le=255)
    resize: int | None = Field(None, ge=16, le=4096)

    _WITHOUT_OPTIONS = ("whole",)

    @property
    def parts(self) -> list["View"]:
        """The view of each feature set that this one needs."""
        if self.name == "whole+tiles":
            return [View(), self.model_copy(update={"name": "tiles"})]
        return [self]

    def scale(self, slide: bool) -> float | None:
        """The µm/px of the tiles; None where pixels are taken as they are."""
        if self.name == "whole" or self.mpp == "native":
            return None
        return self.mpp or (SLIDE_MPP if slide else None)

    def written_out(self) -> dict[str, Any]:
        unset = {key for key in _WRITTEN_IF_SET if getattr(self, key) == getattr(_PLAIN, key)}
        return {key: value for key, value in super().written_out().items() if key not in unset}

    @model_validator(mode="before")
    @classmethod
    def _spell_out(cls, given: Any) -> Any:
        options = {"name": given} if isinstance(given, str) else given
        if not isinstance(options, dict) or not (name := str(options.get("name") or "").lower()):
            return given
        if name not in _NAMES:
            raise ValueError(not_one_of(name, _NAMES))
        return (
            _WSI_P2P_OPTIONS | stated(options) | {"name": "tiles"} if name == WSI_P2P else options
        )

    @field_validator("max_tiles", "resize", mode="before")
    @classmethod
    def _in_words(cls, given: Any, info: ValidationInfo) -> Any:
        words = {("max_tiles", "all"): _EVERY_TILE, ("resize", "none"): None}
        return words.get((str(info.field_name), str(given).lower()), given)

    @field_validator("mpp", mode="wrap")
    @classmethod
    def _one_message(cls, given: Any, check: Any) -> Any:
        try:
            return check(given)
        except ValidationError:
            raise ValueError(f'give µm/px from 0.05 to 100, or `native`, not "{given}".') from None


_PLAIN = View.model_construct()
