"""A cohort's tiles: in memory where they fit, and otherwise read from disk at each use."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bench.compute.devices import free_bytes, on_one_core
from bench.compute.place import stop_if_cancelled
from bench.features.bags import Bags
from bench.heads.poolings.batch import Batch
from bench.stats.arrays import Integers

MOST_BYTES_KEPT = 1 << 30  # a GPU keeps as many as fill a third of its free memory
ALL_TILES = 1 << 40


class Tiles:
    def __init__(self, bags: Bags, device: torch.device, pixels: bool = False) -> None:
        """Features become float32, and pixels stay bytes."""
        self._bags, self.device = bags, device
        self._type = torch.uint8 if pixels else torch.float32
        self._kept: dict[int, Tensor] = {}
        self.width = self[0].shape[1]
        self.sizes = np.zeros(len(bags), np.int64)
        # Made once: small tensors kept between large freed ones would stop the heap from shrinking.
        shape = 2, 0 if pixels else len(bags), self.width
        self._moments = torch.zeros(shape, dtype=torch.float64, device=device)
        with on_one_core():
            self._survey(MOST_BYTES_KEPT if device.type == "cpu" else free_bytes(device) // 3)

    def _survey(self, room: int) -> None:
        for at in range(len(self._bags)):
            stop_if_cancelled()
            bag = self[at]
            if (room := room - bag.nbytes) >= 0:
                self._kept[at] = bag
            self.sizes[at] = len(bag)
            if self._type != torch.uint8:
                wide, (mean, variance) = bag.double(), self._moments[:, at]
                torch.mean(wide, 0, out=mean)
                torch.mean(wide.sub_(mean).square_(), 0, out=variance)

    def __getitem__(self, at: int) -> Tensor:
        if at in self._kept:
            return self._kept[at]
        return torch.as_tensor(
            np.ascontiguousarray(self._bags[at]), dtype=self._type, device=self.device
        )

    def scaling(self, bags: Integers) -> tuple[Tensor, Tensor]:
        """The mean of each feature over the tiles of these bags alone, and 1 / its spread."""
        means, variances = (each[bags] for each in self._moments)
        shares = torch.tensor(self.sizes[bags] / self.sizes[bags].sum(), device=self.device)
        mean = shares @ means
        spread = (shares @ (variances + (means - mean).square())).sqrt()
        # A feature that is constant, but for rounding, can teach nothing.
        return mean, torch.where(spread > 1e-7 * mean.abs(), 1 / spread, 0)

    def pack(
        self,
        bags: Integers,
        real: np.ndarray,
        most: int = ALL_TILES,
        randoms: Sequence[np.random.Generator] = (),
    ) -> Batch:
        """`bags [fits, count]`. One that is not `real` only fills a place, with its first tile.

        A bag of over `most` tiles gives that many, drawn by its fit's generator and kept in order.
        """
        sizes = np.where(real, self.sizes[bags].clip(max=most), 1)
        ends, places = sizes.cumsum(1), np.arange(sizes.max())
        shape = len(bags), ends[:, -1].max(), self.width
        packed = torch.empty(shape, dtype=self._type, device=self.device)
        for fit, (own, counts) in enumerate(zip(bags.tolist(), sizes.tolist(), strict=True)):
            parts = [self[bag] for bag in own]
            for at in np.flatnonzero(sizes[fit] < self.sizes[own]):
                chosen = np.zeros(1, np.int64)
                if real[fit, at]:
                    chosen = np.sort(randoms[fit].choice(len(parts[at]), counts[at], replace=False))
                parts[at] = parts[at][chosen]
            parts.append(parts[0][:1].expand(shape[1] - ends[fit, -1], -1))
            torch.cat(parts, out=packed[fit])
        filled = places < sizes[..., None]
        slots = (ends - sizes)[..., None] + places * filled
        return Batch(packed, *(torch.from_numpy(each).to(self.device) for each in (slots, filled)))


def side_by_side(rows: Sequence[Integers]) -> tuple[Integers, np.ndarray]:
    """Each fit's rows as one array, and which are real. A fit's own first row fills its gaps."""
    lengths = np.array([len(each) for each in rows])
    real = np.arange(lengths.max()) < lengths[:, None]
    table = np.repeat([[each[0]] for each in rows], lengths.max(), 1)
    table[real] = np.concatenate(rows)
    return table, real
