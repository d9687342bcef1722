"""NumPy's own pool of threads."""

from contextlib import AbstractContextManager

import numpy  # noqa: F401 (its BLAS must be loaded to be found)
from threadpoolctl import threadpool_limits


def one_blas_thread() -> AbstractContextManager[object]:
    """For many small products. The pool's threads would spin at a barrier in each of them.

    That gains nothing on an idle machine, and on a busy one it costs ten times the work itself.
    """
    return threadpool_limits(1, "blas")
