"""Seeded dropout masks, which fits that train side by side share."""

import numpy as np
import torch
from torch import Tensor


def dropout_mask(
    seed: int, epoch: int, shape: tuple[int, int], rate: float, device: torch.device
) -> Tensor:
    """Row i is the same on any device, and for any number of rows, so a fit ignores its batch."""
    size = shape[0] * shape[1]
    noise = np.random.SFC64([seed, epoch]).random_raw(-(-size // 4)).view(np.uint16)[:size]
    kept = torch.from_numpy(noise >= round(rate * 65536)).to(device)
    return kept.view(shape).float().div_(1 - rate)


class Noise:
    """Randomness that depends on the seed and the step, and not on which fits share the step."""

    # Drawing a mask costs as much as a layer, so each is a window on one long mask.
    _OFFSETS = 1 << 16

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._masks: dict[float, Tensor] = {}
        self.move_to()

    def move_to(self, *step: int) -> None:
        self._random = np.random.default_rng([self._seed, *step])

    def mask(self, shape: torch.Size, rate: float, device: torch.device) -> Tensor:
        size, start = shape.numel(), int(self._random.integers(self._OFFSETS))
        if rate not in self._masks or len(self._masks[rate]) < start + size:
            length = 2 * size + self._OFFSETS
            self._masks[rate] = dropout_mask(self._seed, 0, (length, 1), rate, device)
        return self._masks[rate][start : start + size].view(shape)

    def for_tiles(self, tiles: Tensor) -> Tensor:
        """Uniform values `[fits, tiles, 1]`."""
        values = np.random.default_rng(self._random.integers(1 << 62)).random(tiles.shape[1])
        return torch.from_numpy(values).to(tiles).expand(len(tiles), -1)[..., None]
