"""A frozen encoder on a device."""

from pathlib import Path

import numpy as np
import torch

from bench.features.checkpoints import load_model
from bench.features.encoders import Encoder
from bench.spec.errors import BenchError
from bench.stats.arrays import Floats, Integers

# On a CPU, a small batch stays in the cache. On a GPU, a large one fills the cores.
BATCH_SIZES = {"cpu": 4, "mps": 32, "cuda": 128}


class Network:
    def __init__(
        self, encoder: Encoder, file: Path | None, device: torch.device, precision: str
    ) -> None:
        self._model = load_model(encoder, file, device)
        self._model.to(memory_format=torch.channels_last)
        self._mean, self._std = (
            255 * torch.tensor(values, device=device)[:, None, None]
            for values in (encoder.preprocessing.mean, encoder.preprocessing.std)
        )
        self._half = precision == "bfloat16"
        if self._half:
            _store_products_in_bfloat16(self._model)
        self.device = device
        self.batch_size = BATCH_SIZES.get(device.type, 32)
        self._crops_at_once = self.batch_size
        self._name = encoder.name

    def encode(self, pixels: Integers) -> Floats:
        """`[at most batch_size, side, side, 3]` of uint8 to `[crops, width]` of float32."""
        while True:
            step = self._crops_at_once
            try:
                starts = range(0, len(pixels), step)
                return np.concatenate([self._run(pixels[at : at + step], step) for at in starts])
            except RuntimeError as error:
                if "out of memory" not in str(error):  # MPS has no class for this error
                    raise
            if step == 1:
                raise BenchError(
                    f"{self._name} does not fit in the memory of {self.device}, even one crop at "
                    "a time. Free some, or set BENCH_DEVICE=cpu."
                )
            self._crops_at_once = step // 2

    def _run(self, pixels: Integers, size: int) -> Floats:
        # Kernels depend on the shape, so a full batch keeps a crop's rounding the same in any run.
        full = np.resize(pixels, (size, *pixels.shape[1:]))
        with torch.inference_mode(), torch.autocast(self.device.type, torch.bfloat16, self._half):
            batch = torch.from_numpy(full).to(self.device).permute(0, 3, 1, 2)
            features = self._model((batch - self._mean).div_(self._std))
        return features[: len(pixels)].float().cpu().numpy()


def _store_products_in_bfloat16(model: torch.nn.Module) -> None:
    """Autocast would convert these weights again for every batch. Norms stay in float32."""
    for module in model.modules():
        if type(module) in (torch.nn.Linear, torch.nn.Conv2d):
            module.to(torch.bfloat16)
