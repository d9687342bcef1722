"""An encoder is a record: its architecture, its pinned weights and its official preprocessing."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Colour = tuple[float, float, float]


class Preprocessing(BaseModel):
    """Resize the shorter side (or, with `squash`, both), crop the centre, scale, normalise."""

    model_config = ConfigDict(frozen=True)

    resize: int
    crop: int
    interpolation: Literal["bicubic", "bilinear", "lanczos", "nearest"] = "bicubic"
    mode: Literal["center", "squash", "border"] = "center"
    mean: Colour = (0.485, 0.456, 0.406)
    std: Colour = (0.229, 0.224, 0.225)


class Weights(BaseModel):
    model_config = ConfigDict(frozen=True)

    repository: str
    revision: str
    sha256: str
    file: str = "model.safetensors"


class Encoder(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    architecture: str  # timm's name
    arguments: dict[str, Any] = {}
    weights: Weights
    preprocessing: Preprocessing
    width: int | None = None
    licence: str | None = None
    training_data: str | None = None

    def what_changes_features(self) -> dict[str, Any]:
        fields = self.model_dump(
            mode="json", include={"architecture", "arguments", "preprocessing"}
        )
        return fields | {"weights": self.weights.sha256}
