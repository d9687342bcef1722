"""A cohort's bags, packed end to end."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from bench.stats.arrays import Floats, Integers


@dataclass(frozen=True)
class Instances:
    values: Tensor  # [instances, width]
    sizes: Integers  # [bags]

    @classmethod
    def of(cls, bags: Iterable[Floats], device: torch.device) -> "Instances":
        listed = list(bags)
        values = torch.from_numpy(np.concatenate(listed)).to(device)
        return cls(values, np.array([len(bag) for bag in listed]))

    def take(self, bags: Integers) -> tuple[Tensor, Tensor]:
        """These bags' instances in float64, and each bag's slots among them: `[bags, most]`."""
        sizes, places = self.sizes[bags, None], np.arange(self.sizes[bags].max())
        real = places < sizes
        starts = (np.cumsum(self.sizes) - self.sizes)[bags, None]
        slots = np.where(real, np.cumsum(sizes)[:, None] - sizes + places, -1)
        values = self.values[(starts + places)[real]].double()
        return values, torch.from_numpy(slots).to(values.device)
