"""3×3 convolutions with a quarter of the multiplications: Winograd's F(4×4, 3×3).

A 4×4 tile of the output is Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A, for a filter g and a 6×6 patch d. Over all
channels, the 36 products ⊙ are one 1×1 convolution in 36 groups. The transforms are sparse sums of
pixels, which `embedding_bag` makes in one pass over memory, tiling and padding included.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, pad

_TILE, _PATCH, _GROUPS = 4, 6, 36
# With these, rounding is twice a direct convolution's. With the usual ±1 and ±2, it is four times.
_POINTS = 0, 2 / 3, -2 / 3, 3 / 2, -3 / 2
_LEAST_CHANNELS = 64  # with fewer, the transforms cost most of what the products save

_Sums = Callable[..., Tensor]


def suits(layer: nn.Conv2d) -> bool:
    """In bfloat16, the transforms would lose too many digits."""
    return (
        layer.kernel_size == (3, 3)
        and layer.padding == layer.stride == layer.dilation == (1, 1)
        and (layer.groups, layer.padding_mode) == (1, "zeros")
        and layer.weight.dtype == torch.float32
        and min(layer.in_channels, layer.out_channels) >= _LEAST_CHANNELS
    )


class Winograd(nn.Module):
    """`pack` gives a faster form of the products' layer."""

    def __init__(
        self, layer: nn.Conv2d, relu: bool, pack: Callable[[nn.Conv2d], nn.Module]
    ) -> None:
        super().__init__()
        self._products, self._relu = pack(_products_of(layer)), relu

    def forward(self, maps: Tensor, shortcut: Tensor | None = None) -> Tensor:
        crops, channels, height, width = maps.shape
        to_patches, to_pixels = _transforms(crops, height, width)
        patches = to_patches(weight=maps.permute(0, 2, 3, 1).reshape(-1, channels))
        products = self._products(patches.view(1, -1, 1, _GROUPS * channels).permute(0, 3, 1, 2))
        pixels = to_pixels(weight=products.permute(0, 2, 3, 1).reshape(len(patches), -1))
        maps = pixels.view(crops, height, width, -1).permute(0, 3, 1, 2)
        if shortcut is not None:
            maps += shortcut
        return maps.relu_() if self._relu else maps


def _values(terms: int) -> Tensor:
    """`[36, terms²]`: from a polynomial in x and y, its values at the points and at infinity."""
    powers = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
    along_one_axis = torch.cat([powers, torch.eye(terms)[-1:]])
    return torch.kron(along_one_axis, along_one_axis)


def _products_of(layer: nn.Conv2d) -> nn.Conv2d:
    inputs, outputs = _GROUPS * layer.in_channels, _GROUPS * layer.out_channels
    products = nn.Conv2d(inputs, outputs, 1, groups=_GROUPS, bias=False, device="meta")
    weight = _values(3).float() @ layer.weight.reshape(-1, 9).T
    products.weight = nn.Parameter(weight.view(outputs, -1, 1, 1), requires_grad=False)
    if layer.bias is not None:
        shares = _values(_TILE).T.pinverse().sum(1)  # which Aᵀ and A turn into a tile of ones
        products.bias = nn.Parameter(torch.kron(shares, layer.bias).float(), requires_grad=False)
    return products


@lru_cache(16)
def _transforms(crops: int, height: int, width: int) -> tuple[_Sums, _Sums]:
    """From pixels to the 36 values of each patch, and back from their products."""
    pixels = torch.arange(crops * height * width, dtype=torch.int32).view(crops, height, width)
    padded = pad(pixels, (1, 1 + -width % _TILE, 1, 1 + -height % _TILE), value=-1)
    patches = padded.unfold(1, _PATCH, _TILE).unfold(2, _PATCH, _TILE).flatten(3)[..., None, :]
    to_patches = _sums(patches, _values(_PATCH).inverse().T.float() * (patches >= 0))

    products = torch.arange(patches.numel(), dtype=torch.int32).view(*patches.shape[:3], _GROUPS)
    down, across = torch.arange(height)[:, None], torch.arange(width)
    weights = _values(_TILE).T.float()[down % _TILE * _TILE + across % _TILE]
    return to_patches, _sums(products[:, down // _TILE, across // _TILE], weights)


def _sums(rows: Tensor, weights: Tensor) -> _Sums:
    """Weighted sums of a table's `rows`, along the last axis, without the weights that are 0."""
    rows, weights = torch.broadcast_tensors(rows, weights)
    used = weights.abs() > 1e-9
    starts = pad(used.sum(-1).flatten().cumsum(0)[:-1], (1, 0)).int()
    return partial(
        embedding_bag, rows[used], offsets=starts, mode="sum", per_sample_weights=weights[used]
    )
