"""From a tensor, a frame or a list to a NumPy array, without importing its library."""

from typing import Any

import numpy as np


def as_array(given: Any) -> np.ndarray:
    """What is masked becomes NaN. Raises ValueError for rows of unequal length."""
    if hasattr(given, "detach"):
        tensor = given.detach().cpu()
        return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        return np.ma.filled(given.astype(object), np.nan)
    if isinstance(given, list | tuple) and given and hasattr(given[0], "detach"):
        return np.array([as_array(each) for each in given])
    return np.asarray(given.toarray() if hasattr(given, "toarray") else given)
