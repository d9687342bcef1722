"""Array types, and the two operations that every metric uses."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]


def ratio(top: Floats, bottom: Floats, otherwise: float = np.nan) -> Floats:
    result = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=result, where=bottom != 0)


def tally(
    rows: Integers, columns: Integers, shape: tuple[int, int], values: Floats | None = None
) -> Floats:
    """A table of how often, or with what total value, each (row, column) occurs."""
    cells = np.bincount(rows * shape[1] + columns, values, minlength=shape[0] * shape[1])
    return cells.reshape(shape).astype(np.float64)
