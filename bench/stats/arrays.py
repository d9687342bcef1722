"""Array types, and the operations that every metric uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]
Weights = Floats | NDArray[np.uint8]  # [weightings, clusters]

WEIGHTS_AT_ONCE = 1 << 21


def ratio(top: Floats, bottom: Floats, otherwise: float = np.nan) -> Floats:
    result = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=result, where=bottom != 0)


def weighted_sums(weights: Weights, table: Floats) -> Floats:
    """`weights @ table`, without ever holding all the weights as floats."""
    rows = max(1, WEIGHTS_AT_ONCE // weights.shape[1])
    blocks = (weights[at : at + rows] for at in range(0, len(weights), rows))
    return np.concatenate([block.astype(np.float64, copy=False) @ table for block in blocks])


def tally(
    rows: Integers, columns: Integers, shape: tuple[int, int], values: Floats | None = None
) -> Floats:
    """A table of how often, or with what total value, each (row, column) occurs."""
    cells = np.bincount(rows * shape[1] + columns, values, minlength=shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)
