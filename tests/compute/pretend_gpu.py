"""A CUDA device that computes on the CPU, and refuses what a real one would.

It finds tensors and generators made on the wrong device. It says nothing of CUDA's own kernels.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU = torch.device("cuda", 0)
# CUDA lets these mix devices: they copy, or they take indices from the CPU.
MIXING = {"copy_", "__getitem__", "__setitem__", "__set__", "_has_compatible_shallow_copy_type"}


def on_gpu(value):
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "on_gpu")


def is_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def marked(result):
    for each in tree_leaves(result):
        if isinstance(each, Tensor):
            each.untyped_storage().on_gpu = True
    return result


class PretendGpu(TorchFunctionMode):
    products = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name in ("device", "_parse_to"):
            return function(*args, **kwargs)
        leaves = tree_leaves((args, kwargs))
        there = any(map(on_gpu, leaves))
        if name == "__get__" and function.__self__.__name__ == "device":
            return GPU if there else function(*args)
        if name in ("to", "cpu"):
            return self._moved(function, args, kwargs, leaves)
        if name in ("numpy", "__array__") and there:
            raise TypeError("NumPy cannot read a GPU's tensor")
        asked = any(map(is_gpu, leaves))
        if (there or asked) and any(isinstance(each, torch.Generator) for each in leaves):
            raise RuntimeError(f"{name}: a generator of the CPU")
        here = [each for each in leaves if isinstance(each, Tensor) and not on_gpu(each)]
        if name in ("__getitem__", "__setitem__") and any(map(on_gpu, tree_leaves(args[1]))):
            here = [each for each in here if each is args[0] or (len(args) > 2 and each is args[2])]
        elif name in MIXING:
            here, there = [], on_gpu(args[0])
        if there and any(each.dim() for each in here):
            raise RuntimeError(f"{name}: tensors on two devices")
        self.products += there and name in ("bmm", "matmul")
        args, kwargs = tree_map(lambda each: "cpu" if is_gpu(each) else each, (args, kwargs))
        result = function(*args, **kwargs)
        if asked and name == "as_tensor":
            result = result.clone()
        return marked(result) if there or asked else result

    def _moved(self, function, args, kwargs, leaves):
        targets = [each for each in leaves[1:] if isinstance(each, Tensor | str | torch.device)]
        wanted = any(on_gpu(each) or is_gpu(each) for each in targets)
        if not targets and function.__name__ == "to":
            wanted = on_gpu(args[0])
        args, kwargs = tree_map(lambda each: "cpu" if is_gpu(each) else each, (args, kwargs))
        result = function(*args, **kwargs)
        if wanted != on_gpu(args[0]):
            result = result.clone()
        return marked(result) if wanted else result
