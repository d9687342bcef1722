"""A frozen encoder on a device."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.features.checkpoints import load_model
from bench.features.compiling import compile_in_place, worth_compiling
from bench.features.encoders import Encoder
from bench.features.kernels import is_in_two_parts, streamline
from bench.features.resampling import resample
from bench.spec.errors import BenchError
from bench.stats.arrays import Floats, Integers

# On a CPU, a small batch stays in the cache. On a GPU, a large one fills the cores.
BATCH_SIZES = {"cpu": 4, "mps": 32, "cuda": 256}
# MPS and the CPU have no class for this error.
OUT_OF_MEMORY = "out of memory", "can't allocate memory"


class Network:
    """Threads may share one. On a GPU, one thread's copies overlap another's arithmetic."""

    def __init__(
        self,
        encoder: Encoder,
        file: Path | None,
        device: torch.device,
        precision: str,
        expected_crops: int = 0,
    ) -> None:
        model = load_model(encoder, file, device)
        streamline(model, device, getattr(torch, precision))
        self._model = model
        self._mean, self._std = (
            255 * torch.tensor(values, device=device)[:, None, None]
            for values in (encoder.preprocessing.mean, encoder.preprocessing.std)
        )
        self._half = precision == "bfloat16"
        self.device = device
        self.batch_size = BATCH_SIZES.get(device.type, 32) * (2 if is_in_two_parts(model) else 1)
        # Settled for the whole job, so that its first and last crops are rounded alike.
        self.compiled = worth_compiling(model, device, expected_crops)
        for part in self.compiled:
            compile_in_place(part)
        self._crops_at_once = self.batch_size
        self._name, self._preprocessing = encoder.name, encoder.preprocessing
        self._own, self._launching = threading.local(), threading.Lock()
        if device.type == "cuda":
            torch.cuda.synchronize(device)  # other streams are about to read the weights

    def encode(self, pixels: Sequence[Integers], raw: bool = False) -> Floats:
        """At most `batch_size` of `[side, side, 3]` uint8, to `[crops, width]` of float32.

        They come from `preprocess`, or if `raw` from `as_square`.
        """
        while True:
            step = self._crops_at_once
            try:
                batches = (pixels[at : at + step] for at in range(0, len(pixels), step))
                return np.concatenate([self._run(batch, step, raw) for batch in batches])
            except RuntimeError as error:
                if not any(words in str(error) for words in OUT_OF_MEMORY):
                    raise
            if step == 1:
                advice = "" if self.device.type == "cpu" else ", or set BENCH_DEVICE=cpu"
                raise BenchError(
                    f"{self._name} does not fit in the memory of {self.device}, even one crop at "
                    f"a time. Free some{advice}."
                )
            self._crops_at_once = step // 2

    def on_device(self, batch: Tensor) -> Tensor:
        """As `encode`, for a batch that is on the device already."""
        # On a GPU a call only queues work, so turns cost nothing, and compiling needs them.
        turn = nullcontext() if self.device.type == "cpu" else self._launching
        autocast = torch.autocast(self.device.type, torch.bfloat16, self._half)
        with turn, torch.inference_mode(), autocast:
            return self._model((batch.permute(0, 3, 1, 2) - self._mean).div_(self._std)).float()

    def _run(self, pixels: Sequence[Integers], size: int, raw: bool) -> Floats:
        order = np.argsort([len(each) for each in pixels], kind="stable")
        with self._own_stream():
            groups = [
                self._sent([*alike]) for _, alike in groupby((pixels[at] for at in order), len)
            ]
            if raw:
                groups = [resample(each, self._preprocessing) for each in groups]
            # Kernels depend on the shape, so a full batch keeps a crop's rounding the same.
            blank = groups[0].new_zeros((size - len(pixels), *groups[0].shape[1:]))
            features = self.on_device(torch.cat([*groups, blank]))
            return features.cpu().numpy()[np.argsort(order)]

    def _sent(self, pixels: list[Integers]) -> Tensor:
        shape, pinned = (len(pixels), *pixels[0].shape), self.device.type == "cuda"
        batch = torch.empty(shape, dtype=torch.uint8, pin_memory=pinned)
        np.stack(pixels, out=batch.numpy())
        return batch.to(self.device, non_blocking=pinned)

    def _own_stream(self) -> AbstractContextManager[Any]:
        if self.device.type != "cuda":
            return nullcontext()
        if not hasattr(self._own, "stream"):
            self._own.stream = torch.cuda.Stream(self.device)
        return torch.cuda.stream(self._own.stream)
