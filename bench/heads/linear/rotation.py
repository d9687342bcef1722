"""Turns features so that their strongest directions lie along axes.

The penalty is the same from every angle, so the fit does not change. But a diagonal can then stand
in for the Hessian, and with few rows the weights need only as many axes as there are rows.
"""

from collections.abc import Callable

import torch
from torch import Tensor

STRONG_DIRECTIONS = 48
# From here on, finding every direction costs less than the steps that it saves.
TALL_ROWS_PER_AXIS = 4
_BAND = 192

# Features [sets, rows, axes], and a function that turns weights [sets, any, axes] back.
Rotated = tuple[Tensor, Callable[[Tensor], Tensor]]


def is_tall(features: Tensor) -> bool:
    """Then `rotate` lays every direction along an axis, and not only the strong ones."""
    return features.shape[1] >= TALL_ROWS_PER_AXIS * features.shape[2]


def rotate(features: Tensor) -> Rotated:
    rows, width = features.shape[1:]
    if is_tall(features):
        axes = torch.linalg.eigh(features.mT @ features).eigenvectors
        return features @ axes, lambda weights: weights @ axes.mT
    if rows > 0.6 * width:
        return _strong_first(features)
    gram = _lower_gram(features)
    # Centred rows are never independent. This is far below the rounding of a float32 feature.
    gram.diagonal(dim1=1, dim2=2).add_(1e-14 * rows * width)
    factor = torch.linalg.cholesky(gram)
    turned, turn_back = _strong_first(factor)

    def to_features(weights: Tensor) -> Tensor:
        by_row = torch.linalg.solve_triangular(factor, turn_back(weights), upper=False, left=False)
        return by_row @ features

    return turned, to_features


def _strong_first(features: Tensor) -> Rotated:
    rough = features.float()
    count = min(STRONG_DIRECTIONS, *features.shape[1:])
    probe = torch.randn(rough.shape[-1], count, generator=torch.Generator().manual_seed(0))
    directions = probe.to(rough.device)
    for _ in range(2):
        directions = ((rough @ directions).mT @ rough).mT
    # Householder's reflections, all at once: I − V T Vᵀ. `torch.ormqr` takes four times as long.
    normals = torch.geqrf(directions.to(features.dtype)).a.tril(-1)
    normals.diagonal(dim1=1, dim2=2).fill_(1)
    overlaps = normals.mT @ normals
    overlaps.diagonal(dim1=1, dim2=2).div_(2)
    mixed = torch.linalg.solve_triangular(overlaps, normals.mT, upper=True)
    return (
        features.baddbmm(features @ normals, mixed, alpha=-1),
        lambda weights: weights - weights @ mixed.mT @ normals.mT,
    )


def _lower_gram(features: Tensor) -> Tensor:
    """The rows' products, but for most of those above the diagonal, which Cholesky never reads."""
    sets, rows, _ = features.shape
    gram = features.new_zeros(sets, rows, rows)
    for start in range(0, rows, _BAND):
        band = slice(start, start + _BAND)
        gram[:, band, : band.stop] = features[:, band] @ features[:, : band.stop].mT
    return gram
