import re

import numpy as np
import pytest
import safetensors.torch
import torch

from bench.features.catalogue import ENCODERS
from bench.features.checkpoints import check_checkpoint
from bench.features.hub import fetch_weights
from bench.features.network import Network
from bench.spec.errors import BenchError
from tests.features.small_models import (
    GRID,
    features,
    normalised,
    random_pixels,
    shrunk,
    vit_tensors,
    vit_tokens,
)

SWIGLU = {"hidden": 256, "swiglu": True, "layer_scale": True}
LAYOUTS = {
    "uni2-h": {"patch": 14, "positions": 16, "registers": 8, **SWIGLU},
    "virchow2": {"patch": 14, "positions": 21, "registers": 4, **SWIGLU},
    "virchow": {"patch": 14, "positions": 17, **SWIGLU},
    "h-optimus-0": {"patch": 14, "positions": 16, "registers": 4, **SWIGLU},
    "prov-gigapath": {"patch": 16, "positions": 17, **SWIGLU},
    "uni": {"patch": 16, "positions": 17, "hidden": 192, "layer_scale": True},
    "stainnet": {"patch": 16, "positions": 17, "hidden": 192},
    "stainnet-base": {"patch": 16, "positions": 17, "hidden": 192},
}
FIRST_PATCH = {"virchow": 1, "virchow2": 5}
WRITERS = {
    "model.safetensors": safetensors.torch.save_file,
    "blob-without-suffix": safetensors.torch.save_file,
    "pytorch_model.bin": torch.save,
    "legacy.pth": lambda tensors, file: torch.save(
        tensors, file, _use_new_zipfile_serialization=False
    ),
}
UNI, PIXELS = shrunk("uni", 16), random_pixels(GRID * 16)


@pytest.fixture
def tensors():
    return vit_tensors(**LAYOUTS["uni"])


def saved(tensors, folder, name="pytorch_model.bin"):
    WRITERS[name](tensors, folder / name)
    return folder / name


def assert_refused(encoder, file, reason):
    pattern = f"^{encoder.name}: {re.escape(str(file))} .*{reason}"
    with pytest.raises(BenchError, match=pattern):
        check_checkpoint(encoder, file)
    with pytest.raises(BenchError, match=pattern):
        Network(encoder, file, torch.device("cpu"), "float32")


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_record_gives_its_makers_embedding(name, tmp_path):
    patch, tensors = LAYOUTS[name]["patch"], vit_tensors(**LAYOUTS[name])
    encoder, pixels = shrunk(name, patch), random_pixels(GRID * patch)
    file = saved(tensors, tmp_path, encoder.weights.file)
    tokens = vit_tokens(tensors, normalised(pixels, encoder))
    expected = tokens[:, 0]
    if name in FIRST_PATCH:
        expected = torch.cat([expected, tokens[:, FIRST_PATCH[name] :].mean(1)], 1)
    check_checkpoint(encoder, file)
    np.testing.assert_allclose(features(encoder, file, pixels), expected, atol=1e-5)
    np.testing.assert_allclose(features(encoder, file, pixels, "bfloat16"), expected, atol=0.03)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_any_file_format_and_stored_precision_is_read(name, dtype, tensors, tmp_path):
    file = saved({key: tensor.to(dtype) for key, tensor in tensors.items()}, tmp_path, name)
    rounded = {key: tensor.to(dtype).float() for key, tensor in tensors.items()}
    expected = vit_tokens(rounded, normalised(PIXELS, UNI))[:, 0]
    np.testing.assert_allclose(features(UNI, file, PIXELS), expected, atol=1e-5)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_truncated_file_is_refused(name, kept, tensors, tmp_path):
    file = saved(tensors, tmp_path, name)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert_refused(UNI, file, "truncated or unreadable")


@pytest.mark.parametrize("content", [[torch.ones(1)], {"epoch": 3}, torch.ones(1)])
def test_a_pickle_of_something_else_is_refused(content, tmp_path):
    assert_refused(UNI, saved(content, tmp_path), "not a table of named tensors")


def test_pickled_code_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    assert_refused(UNI, saved({"cls_token": Touch()}, tmp_path), "pickled code is never run")
    assert not (tmp_path / "ran").exists()


def test_each_kind_of_mismatch_is_named(tensors, tmp_path):
    del tensors["norm.bias"]
    tensors |= {"reg_token": torch.ones(1), "pos_embed": torch.ones(1, 26, 48)}
    reason = (
        "1 tensor missing (norm.bias); 1 tensor unexpected (reg_token); "
        "1 tensor of the wrong shape (pos_embed is [1, 26, 48] and should be [1, 17, 48])"
    )
    assert_refused(UNI, saved(tensors, tmp_path), re.escape(reason))


@pytest.mark.parametrize("name", ["stainnet", "virchow2", "conch", "phikon-v2", "dinov2-s"])
def test_the_checkpoint_of_another_encoder_is_refused(name, tmp_path):
    assert_refused(shrunk(name, 16), saved(vit_tensors(14, 21, 64), tmp_path), "does not match")


def test_timms_layout_is_strict_although_its_classifier_is_dropped(tmp_path):
    resnet18 = fetch_weights(ENCODERS["resnet18"].weights)
    check_checkpoint(ENCODERS["resnet18"], resnet18)
    assert_refused(ENCODERS["resnet50"], resnet18, "missing")
    tensors = safetensors.torch.load_file(resnet18)
    del tensors["bn1.running_mean"]
    assert_refused(ENCODERS["resnet18"], saved(tensors, tmp_path), r"missing \(bn1.running_mean\)")


def test_a_timm_checkpoint_needs_no_classifier_or_training_counters(tmp_path):
    encoder = ENCODERS["resnet18"]
    file = fetch_weights(encoder.weights)
    tensors = safetensors.torch.load_file(file)
    bare = {key: tensors[key] for key in tensors if not re.search(r"^fc\.|num_batches", key)}
    np.testing.assert_array_equal(
        features(encoder, saved(bare, tmp_path), PIXELS), features(encoder, file, PIXELS)
    )


def test_running_out_of_memory_halves_the_batch(tensors, tmp_path):
    network = Network(UNI, saved(tensors, tmp_path), torch.device("cpu"), "float32")
    expected, sizes, room = network.encode(PIXELS), [], 2

    def allocate(model, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    network._model.register_forward_pre_hook(allocate)
    np.testing.assert_allclose(network.encode(PIXELS), expected, atol=1e-5)
    assert sizes == [4, 2, 2]
    room = 0
    with pytest.raises(BenchError, match="uni does not fit in the memory"):
        network.encode(PIXELS)
