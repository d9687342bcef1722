import copy

import numpy as np
import pytest
import torch

from bench.features import network
from bench.features.catalogue import ENCODERS
from bench.features.kernels import is_in_two_parts, streamline
from bench.features.models import Model

CPU = torch.device("cpu")
THIN = {"layers": (1, 2, 1, 1)}
FLAT = {"depth": 2, "img_size": 64}
ARCHITECTURES = {
    "resnet18": THIN,
    "resnet50d": THIN,
    "resnext50_32x4d": THIN,
    "seresnet50": THIN,
    "ecaresnet26t": THIN,
    "resnetblur50": THIN,
    "resnetrs50": THIN,
    "resnet50_gn": THIN,
    "skresnet18": THIN,
    "res2net50_26w_4s": THIN,
    "resnest14d": {},
    "vit_tiny_patch16_224": FLAT,
    "vit_small_patch14_reg4_dinov2": FLAT | {"patch_size": 16},
    "swin_tiny_patch4_window7_224": {"depths": (2, 2, 1, 1), "img_size": 64},
    "test_convnext": {},
}


def trained_looking(architecture):
    """Fresh norms do nothing, or silence their branch, and would hide a wrong fold."""
    torch.manual_seed(0)
    changes = {"architecture": architecture, "arguments": ARCHITECTURES[architecture]}
    model = Model(ENCODERS["resnet18"].model_copy(update=changes), empty=False)
    for values in model.state_dict().values():
        if values.ndim == 1 and values.is_floating_point():
            values.uniform_(0.2, 0.8)
    return model.eval().requires_grad_(False)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_streamlined_layers_compute_what_timm_computes(architecture):
    plain = trained_looking(architecture)
    images = torch.randn(3, 64, 64, 3).permute(0, 3, 1, 2)
    expected = plain(images)
    for dtype, tolerance in ((torch.float32, 1e-5), (torch.bfloat16, 0.03)):
        fast = copy.deepcopy(plain)
        streamline(fast, CPU, dtype)
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, dtype != torch.float32):
            for count in (3, 1):  # as after running out of memory
                error = fast(images[:count]).float() - expected[:count]
                assert error.norm() < tolerance * expected[:count].norm()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("side", [64, 224])
def test_a_crop_gets_the_same_bits_wherever_it_lies_in_a_batch(precision, side):
    encode = network.Network(ENCODERS["resnet18"], None, CPU, precision).encode
    pixels = np.random.default_rng(0).integers(0, 256, (4, side, side, 3), dtype=np.uint8)
    np.testing.assert_array_equal(encode(pixels[3:]), encode(pixels)[3:])


def test_a_crop_that_is_not_finite_spoils_no_other():
    model = trained_looking("resnet50d")
    streamline(model, CPU, torch.float32)
    images = torch.randn(4, 70, 70, 3).permute(0, 3, 1, 2)
    expected = model(images)
    images[1] = torch.inf
    assert torch.equal(model(images)[[0, 2, 3]], expected[[0, 2, 3]])


@pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs oneDNN's kernels"
)
def test_only_a_resnet_in_float32_is_in_two_parts():
    def split(architecture, dtype):
        streamline(model := trained_looking(architecture), CPU, dtype)
        return is_in_two_parts(model)

    assert split("resnet18", torch.float32)
    assert not split("resnet18", torch.bfloat16)
    assert not split("vit_tiny_patch16_224", torch.float32)


@pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs oneDNN's kernels"
)
def test_weights_are_packed_once_for_each_shape_and_number_of_threads(monkeypatch):
    packs, pack = [], torch.ops.mkldnn._reorder_convolution_weight
    monkeypatch.setattr(
        torch.ops.mkldnn, "_reorder_convolution_weight", lambda *a: packs.append(1) or pack(*a)
    )
    streamline(model := trained_looking("resnet18"), CPU, torch.float32)
    counts = []
    for side, threads in ((64, 2), (64, 2), (64, 1), (160, 1)):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        model(torch.randn(1, side, side, 3).permute(0, 3, 1, 2))
        counts.append(len(packs))
    assert counts[0] and counts == [counts[0] * n for n in (1, 1, 2, 3)]
