"""Converted checkpoints against the `transformers` library's own outputs."""

import numpy as np
import pytest
import torch
import transformers

from bench.features.catalogue import ENCODERS
from bench.features.checkpoints import check_checkpoint
from bench.features.hub import fetch_weights
from bench.spec.errors import BenchError
from tests.features.small_models import (
    DEPTH,
    GRID,
    HEADS,
    WIDTH,
    features,
    normalised,
    random_pixels,
    shrunk,
)

SIZE = {"hidden_size": WIDTH, "num_attention_heads": HEADS, "num_hidden_layers": DEPTH}


def saved_model(config, folder, spread=0.3):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=spread)
    model.save_pretrained(folder)
    return model


def assert_same_embedding(encoder, file, model, side, tolerance=1e-5):
    pixels = random_pixels(side)[:1]
    with torch.no_grad():
        tokens = model.eval()(normalised(pixels, encoder)).last_hidden_state
    expected = tokens[:, 0]
    if encoder.name == "midnight":
        expected = torch.cat([expected, tokens[:, 1:].mean(1)], 1)
    check_checkpoint(encoder, file)
    np.testing.assert_allclose(features(encoder, file, pixels), expected, atol=tolerance)


@pytest.mark.parametrize(
    ("name", "repository", "architecture"),
    [
        ("phikon", "google/vit-base-patch16-224", "vit_base_patch16_224"),
        ("midnight", "facebook/dinov2-small", "vit_small_patch14_dinov2"),
    ],
)
def test_real_weights_in_the_same_layout(name, repository, architecture):
    weights = ENCODERS[name].weights.model_copy(update={"repository": repository})
    encoder = ENCODERS[name].model_copy(update={"architecture": architecture})
    model = transformers.AutoModel.from_pretrained(repository)
    assert_same_embedding(encoder, fetch_weights(weights), model, 224, tolerance=1e-4)


@pytest.mark.parametrize(
    ("name", "patch", "stored_grid", "swiglu"),
    [("phikon-v2", 16, GRID, False), ("midnight", 14, GRID, True), ("midnight", 14, 9, True)],
)
def test_the_dinov2_layout(name, patch, stored_grid, swiglu, tmp_path):
    config = transformers.Dinov2Config(
        **SIZE, patch_size=patch, image_size=stored_grid * patch, use_swiglu_ffn=swiglu
    )
    model = saved_model(config, tmp_path)
    assert_same_embedding(shrunk(name, patch), tmp_path / "model.safetensors", model, GRID * patch)


@pytest.mark.parametrize("epsilon", [1e-12, 1e-6, 1e-2])
def test_the_vit_layout_takes_its_epsilon_from_the_config(epsilon, tmp_path):
    config = transformers.ViTConfig(
        **SIZE, intermediate_size=4 * WIDTH, image_size=GRID * 16, layer_norm_eps=epsilon
    )
    model = saved_model(config, tmp_path, spread=1e-3)  # small values, on which epsilon tells
    encoder, file = shrunk("phikon", 16), tmp_path / "model.safetensors"
    assert_same_embedding(encoder, file, model, GRID * 16, tolerance=1e-7)
    (tmp_path / "config.json").unlink()
    with pytest.raises(BenchError, match=r"phikon: .*config\.json is missing"):
        check_checkpoint(encoder, file)
