"""Median imputation and standardisation, learnt from a fit's training rows alone."""

from typing import NamedTuple

import torch
from torch import Tensor


class Scaling(NamedTuple):
    fill: Tensor | None
    mean: Tensor
    factor: Tensor

    def apply(self, rows: Tensor) -> Tensor:
        return (_filled(rows, self.fill) - self.mean).mul_(self.factor)


def standardise(rows: Tensor, impute: bool) -> tuple[Scaling, Tensor]:
    """The scaling of `rows` (float64), and those rows under it."""
    fill = _median(rows).nan_to_num(0.0) if impute else None
    rows = _filled(rows, fill)
    mean = rows.mean(0)
    centred = rows - mean
    spread = centred.square().mean(0).sqrt()
    # A feature that is constant, but for rounding in its mean, can teach nothing.
    factor = torch.where(spread > 1e-12 * mean.abs(), 1 / spread, 0)
    return Scaling(fill, mean, factor), centred.mul_(factor)


def _filled(rows: Tensor, fill: Tensor | None) -> Tensor:
    return rows if fill is None else torch.where(rows.isnan(), fill, rows)


def _median(rows: Tensor) -> Tensor:
    """Torch gives the lower of two middle values."""
    return (rows.nanmedian(0).values - (-rows).nanmedian(0).values) / 2
