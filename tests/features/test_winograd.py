import pytest
import torch
from torch import nn

from bench.features.winograd import Winograd, suits


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (4, 4), (7, 7), (14, 5), (28, 28)])
def test_it_matches_a_direct_convolution_in_double_precision(shape, bias):
    torch.manual_seed(0)
    layer = nn.Conv2d(64, 72, 3, padding=1, bias=bias).requires_grad_(False)
    maps, shortcut = torch.rand(3, 64, *shape), torch.randn(3, 72, *shape)
    plain, fused = (Winograd(layer, relu, lambda products: products) for relu in (False, True))
    found = plain(maps), fused(maps, shortcut)
    direct = layer.double()(maps.double())
    for ours, expected in zip(found, (direct, (direct + shortcut).relu()), strict=True):
        torch.testing.assert_close(ours.double(), expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    "change",
    [
        {"kernel_size": 5},
        {"stride": 2},
        {"dilation": 2},
        {"padding": 0},
        {"padding_mode": "reflect"},
        {"groups": 2},
        {"dtype": torch.bfloat16},
        {"in_channels": 3},
    ],
)
def test_other_convolutions_are_left_alone(change):
    usual = {"in_channels": 64, "out_channels": 64, "kernel_size": 3, "padding": 1}
    assert suits(nn.Conv2d(**usual))
    assert not suits(nn.Conv2d(**usual | change))
