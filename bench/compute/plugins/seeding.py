"""Makes a plug-in's chance repeatable, and keeps its settings from outliving it."""

import random
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the global generators of Python, NumPy and torch, and then puts them back.

    So too the switches that scripts set in torch, which would alter every later candidate.
    """
    import numpy as np
    import torch

    from bench.compute.devices import GLOBAL_RANDOM

    with GLOBAL_RANDOM, torch.set_grad_enabled(torch.is_grad_enabled()):
        dtype, products = torch.get_default_dtype(), torch.get_float32_matmul_precision()
        states = random.getstate(), np.random.get_state(), torch.get_rng_state()
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
            torch.set_rng_state(states[2])
            torch.set_default_dtype(dtype)
            torch.set_float32_matmul_precision(products)
