"""Rewrites a frozen model's layers as faster ones that compute the same function.

They include the fusions that `torch.compile` makes on a CPU, in a hundredth of its time.
"""

import operator
from functools import partial
from typing import Any

import timm
import torch
from torch import Tensor, fx, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from bench.features import winograd
from bench.features.models import Model

_ONEDNN = torch.ops.mkldnn
_TRANSFORMERS = timm.models.VisionTransformer, timm.models.SwinTransformer
_EARLY_LAYERS = "conv1", "bn1", "act1", "maxpool", "layer1", "layer2"


def streamline(model: Model, device: torch.device, dtype: torch.dtype) -> None:
    """Products are made in `dtype`. The norms that remain stay in float32."""
    packed = _has_packed_kernels(device, dtype)
    if type(model.trunk) is timm.models.ResNet and model.embedding == "own":
        in_two = packed and dtype == torch.float32
        model.trunk = (_in_two_parts if in_two else _with_norms_folded)(model.trunk)
    for module in model.modules():
        if type(module) in (nn.Linear, nn.Conv2d):
            module.to(dtype)  # autocast would convert these weights again for every batch
    model.to(memory_format=torch.channels_last)
    if packed:
        for traced in [each for each in model.modules() if isinstance(each, fx.GraphModule)]:
            _pack_convolutions(traced)
        if type(model.trunk) in _TRANSFORMERS:
            _pack_transformer(model.trunk, dtype)


def is_in_two_parts(model: Model) -> bool:
    """Then only the late layers see a whole batch, and a larger one costs the cache nothing."""
    return any(isinstance(each, _CropByCrop) for each in model.modules())


def _has_packed_kernels(device: torch.device, dtype: torch.dtype) -> bool:
    on_x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (on_x86 and torch.backends.mkldnn.is_available()):
        return False
    return dtype == torch.float32 or _ONEDNN._is_mkldnn_bf16_supported()


def _in_two_parts(trunk: nn.Module) -> nn.Module:
    """Early maps stay in the cache only a crop at a time. Late weights need a batch to share."""
    early = nn.Sequential(*map(trunk.get_submodule, _EARLY_LAYERS))
    for name in _EARLY_LAYERS:
        trunk.set_submodule(name, nn.Identity())
    return nn.Sequential(_CropByCrop(_with_norms_folded(early)), _with_norms_folded(trunk))


def _with_norms_folded(trunk: nn.Module) -> fx.GraphModule:
    """A frozen batch norm only rescales the convolution before it."""
    traced = fx.symbolic_trace(trunk)
    for node in list(traced.graph.nodes):
        if type(_layer(traced, node)) is nn.Identity:
            _bypass(node, node.args[0])
    for node in list(traced.graph.nodes):
        layer, after = _layer(traced, node), _sole_user(node)
        if type(layer) is nn.Conv2d and type(norm := _layer(traced, after)) is nn.BatchNorm2d:
            traced.set_submodule(node.target, fuse_conv_bn_eval(layer, norm))
            _bypass(after, node)
    traced.delete_all_unused_submodules()
    traced.recompile()
    return traced


def _pack_convolutions(traced: fx.GraphModule) -> None:
    """Each takes over the shortcut's sum and the ReLU after it, which saves passes over memory."""
    order = {node: at for at, node in enumerate(traced.graph.nodes)}
    for node in reversed(list(order)):
        layer = _layer(traced, node)
        if type(layer) is not nn.Conv2d or layer.padding_mode != "zeros":
            continue
        if (after := _sole_user(node)) and after.target is operator.add:
            [other] = set(after.args) - {node}
            # The sum overwrites the shortcut, which nothing may need by then.
            readers = set(other.users) - {after}
            if all(order[each] < order[node] for each in (other, *readers)):
                node.args = (*node.args, other)
                _bypass(after, node)
        if relu := type(_layer(traced, after := _sole_user(node))) is nn.ReLU:
            _bypass(after, node)
        if winograd.suits(layer):
            pack = partial(_PackedConvolution, relu=False)
            traced.set_submodule(node.target, winograd.Winograd(layer, relu, pack))
        else:
            traced.set_submodule(node.target, _PackedConvolution(layer, relu))
    traced.recompile()


def _pack_transformer(trunk: nn.Module, dtype: torch.dtype) -> None:
    if dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() != "AVX512":
        return  # torch's usual products are faster there
    # Torch's fused attention has bfloat16 products only on processors with AMX.
    unfuse = dtype == torch.bfloat16 and not torch.cpu._is_amx_tile_supported()
    module: Any
    for name, module in list(trunk.named_modules()):
        if type(module) is nn.Linear and name.endswith((".qkv", ".proj", ".fc1", ".fc2")):
            trunk.set_submodule(name, _PackedLinear(module))
        if unfuse and hasattr(module, "fused_attn"):
            module.fused_attn = False


class _CropByCrop(nn.Module):
    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self._layers = layers

    def forward(self, maps: Tensor) -> Tensor:
        return torch.cat([self._layers(each) for each in maps.split(1)])


class _PackedConvolution(nn.Module):
    """The weights' layout depends on the input's shape and the threads. A wrong one is slow."""

    def __init__(self, layer: nn.Conv2d, relu: bool) -> None:
        super().__init__()
        self._geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        self._weight, self._bias = layer.weight.data, layer.bias
        self._relu = "relu" if relu else None
        self._packed: dict[tuple[torch.Size, int], Tensor] = {}

    def forward(self, maps: Tensor, shortcut: Tensor | None = None) -> Tensor:
        if (use := (maps.shape, torch.get_num_threads())) not in self._packed:
            pack = _ONEDNN._reorder_convolution_weight
            self._packed[use] = pack(self._weight, *self._geometry, maps.shape)
        weight, convolve = self._packed[use], _ONEDNN._convolution_pointwise
        maps, layer = maps.to(weight.dtype), (weight, self._bias, *self._geometry)
        if shortcut is None:
            return convolve(maps, *layer, self._relu or "none", [], "")
        add_to = _ONEDNN._convolution_pointwise_.binary
        return add_to(shortcut.to(maps), maps, *layer, "add", 1.0, self._relu, [], None)


class _PackedLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight, self._bias = _ONEDNN._reorder_linear_weight(layer.weight), layer.bias

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens.to(self._weight.dtype)
        return _ONEDNN._linear_pointwise(tokens, self._weight, self._bias, "none", [], "")


def _layer(traced: fx.GraphModule, node: Any) -> Any:
    return traced.get_submodule(node.target) if node and node.op == "call_module" else None


def _sole_user(node: fx.Node) -> Any:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _bypass(node: fx.Node, source: Any) -> None:
    node.replace_all_uses_with(source)
    node.graph.erase_node(node)
