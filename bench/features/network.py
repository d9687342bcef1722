"""A frozen encoder on a device."""

from pathlib import Path

import numpy as np
import timm
import torch

from bench.features.encoders import Encoder
from bench.stats.arrays import Floats, Integers

# On a CPU, a small batch stays in the cache. On a GPU, a large one fills the cores.
BATCH_SIZES = {"cpu": 4, "mps": 32, "cuda": 128}


class Network:
    def __init__(
        self, encoder: Encoder, weights: Path, device: torch.device, precision: str
    ) -> None:
        model = timm.create_model(
            encoder.architecture,
            pretrained=True,
            pretrained_cfg_overlay={"file": str(weights), "custom_load": False},
            num_classes=0,
            **encoder.arguments,
        )
        self._model = (
            model.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)
        )
        self._mean, self._std = (
            255 * torch.tensor(values, device=device)[:, None, None]
            for values in (encoder.preprocessing.mean, encoder.preprocessing.std)
        )
        self._half = precision == "bfloat16"
        if self._half:
            _store_products_in_bfloat16(self._model)
        self.device = device
        self.batch_size = BATCH_SIZES.get(device.type, 32)

    def encode(self, pixels: Integers) -> Floats:
        """`[at most batch_size, side, side, 3]` of uint8 to `[crops, width]` of float32."""
        # Kernels depend on the shape, so a full batch keeps a crop's rounding the same in any run.
        full = np.resize(pixels, (self.batch_size, *pixels.shape[1:]))
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self._half):
            batch = torch.from_numpy(full).to(self.device).permute(0, 3, 1, 2)
            features = self._model((batch - self._mean).div_(self._std))
        return features[: len(pixels)].float().cpu().numpy().copy()


def _store_products_in_bfloat16(model: torch.nn.Module) -> None:
    """Autocast would convert these weights again for every batch. Norms stay in float32."""
    for module in model.modules():
        if type(module) in (torch.nn.Linear, torch.nn.Conv2d):
            module.to(torch.bfloat16)
