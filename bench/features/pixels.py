"""For fine-tuning, a feature set holds the crops themselves, as the encoder would be given them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bench.features.encoders import Encoder
from bench.features.neural import NeuralExtractor
from bench.stats.arrays import Integers


class PixelExtractor(NeuralExtractor):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder, "uint8")

    def what_changes_features(self) -> dict[str, Any]:
        return self._encoder.model_dump(mode="json", include={"preprocessing"})

    @cached_property
    def _network(self) -> Any:
        return _Flatten()


class _Flatten:
    batch_size = 32

    def __init__(self) -> None:
        import torch

        self.device = torch.device("cpu")

    def encode(self, pixels: Sequence[Integers], raw: bool) -> Integers:
        return np.stack(pixels).reshape(len(pixels), -1)
