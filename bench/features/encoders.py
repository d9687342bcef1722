"""An encoder is a record: its architecture, its pinned weights and its official preprocessing."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from bench.spec.errors import SettingsError

Colour = tuple[float, float, float]
# `own` is whatever timm's model returns without its classifier.
Embedding = Literal["own", "cls", "cls+mean", "conch-pooler"]
# `timm` is adapted as timm adapts its own releases. `exact` has the model's tensors and no others.
Layout = Literal["timm", "exact", "transformers-vit", "transformers-dinov2", "conch"]

SAFETENSORS, PICKLE = "model.safetensors", "pytorch_model.bin"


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
    file: str = SAFETENSORS
    config: str | None = None  # a `transformers` file beside it, which gives the norm epsilon
    gated: bool = False
    revision: str | None = None  # None until it is resolved, as is the hash
    sha256: str | None = None
    path: str | None = None  # a local checkpoint, read in place of the hub's


class Encoder(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    architecture: str  # timm's name
    arguments: dict[str, Any] = {}
    swiglu: bool = False  # a packed SwiGLU with SiLU, in place of the architecture's MLP
    embedding: Embedding = "own"
    layout: Layout = "timm"
    weights: Weights
    preprocessing: Preprocessing
    width: int | None = None
    licence: str | None = None
    training_data: str | None = None
    trained_on_tcga: bool | None = None  # None where it is not known
    met_real_weights: bool = False

    def what_changes_features(self) -> dict[str, Any]:
        if self.weights.sha256 is None:
            raise ValueError(f"{self.name}: features cannot be keyed until the weights have a hash")
        always = {"architecture", "arguments", "preprocessing"}
        # Left out at their defaults, so that a new option does not discard stored features.
        options = {"swiglu", "embedding", "layout"}
        return (
            self.model_dump(mode="json", include=always)
            | self.model_dump(mode="json", include=options, exclude_defaults=True)
            | {"weights": self.weights.sha256}
        )


def checkpoint_file(path: Path, weights: Weights) -> Path:
    """The checkpoint at `path`, which is the file itself or a download of its repository."""
    names = list(dict.fromkeys([weights.file, SAFETENSORS, PICKLE]))
    for file in [path, *(path / name for name in names)]:
        if file.is_file():
            return file
    fault = f"holds no {' or '.join(names)}" if path.is_dir() else "does not exist"
    raise SettingsError(
        f"{path} {fault}. Give the checkpoint of {weights.repository}, or the folder that "
        f"`hf download {weights.repository} --local-dir FOLDER` makes."
    )
