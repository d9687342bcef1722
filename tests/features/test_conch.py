import numpy as np
import pytest
import torch
from torch.nn import functional

from bench.features.checkpoints import check_checkpoint
from bench.spec.errors import BenchError
from tests.features.small_models import (
    GRID,
    WIDTH,
    attend,
    features,
    layer,
    linear,
    norm,
    normalised,
    random_pixels,
    random_tensors,
    shrunk,
    vit_tensors,
    vit_tokens,
)

CONCH, PIXELS = shrunk("conch", 16), random_pixels(GRID * 16)
POOLER = random_tensors(
    {
        "query": (1, 512),
        **layer("ln_q", 512),
        **layer("ln_k", WIDTH),
        "attn.q_proj_weight": (512, 512),
        "attn.k_proj_weight": (512, WIDTH),
        "attn.v_proj_weight": (512, WIDTH),
        "attn.in_proj_bias": (1536,),
        **layer("attn.out_proj", 512, 512),
    }
)
POOLER["query"] *= 0.01  # so that the norm's epsilon matters
FINAL_NORM = random_tensors(layer("visual.ln_contrast", 512))
UNUSED = [
    "visual.proj_contrast",
    "visual.attn_pool_caption.query",
    "visual.ln_caption.weight",
    "text.cls_emb",
    "text_decoder.ln_final.bias",
    "logit_scale",
]


def checkpoint(trunk):
    return (
        {f"visual.trunk.{key}": tensor for key, tensor in trunk.items()}
        | {f"visual.attn_pool_contrast.{key}": tensor for key, tensor in POOLER.items()}
        | FINAL_NORM
        | dict.fromkeys(UNUSED, torch.ones(1))
    )


def embedding(trunk):
    tokens = norm(vit_tokens(trunk, normalised(PIXELS, CONCH)), POOLER, "ln_k", 1e-5)
    query = norm(POOLER["query"], POOLER, "ln_q", 1e-5)
    query_bias, key_bias, value_bias = POOLER["attn.in_proj_bias"].chunk(3)
    attended = attend(
        query @ POOLER["attn.q_proj_weight"].T + query_bias,
        tokens @ POOLER["attn.k_proj_weight"].T + key_bias,
        tokens @ POOLER["attn.v_proj_weight"].T + value_bias,
        heads=8,
    )
    pooled = linear(attended[:, 0], POOLER, "attn.out_proj")
    return norm(pooled, FINAL_NORM, "visual.ln_contrast", 1e-5)


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("prefix", ["", "module."])
def test_the_embedding_is_the_pooled_tokens_before_projection(wrapped, prefix, tmp_path):
    trunk, file = vit_tensors(16, 1 + GRID**2, 4 * WIDTH), tmp_path / "pytorch_model.bin"
    tensors = {prefix + key: tensor for key, tensor in checkpoint(trunk).items()}
    torch.save({"state_dict": tensors, "epoch": 40} if wrapped else tensors, file)
    expected = embedding(trunk)
    np.testing.assert_allclose(features(CONCH, file, PIXELS), expected, atol=2e-5)
    np.testing.assert_allclose(features(CONCH, file, PIXELS, "bfloat16"), expected, atol=0.05)


@pytest.mark.parametrize("stored", [2, 9])
def test_another_position_table_is_resampled_bilinearly(stored, tmp_path):
    trunk, file = vit_tensors(16, 1 + stored**2, 4 * WIDTH), tmp_path / "pytorch_model.bin"
    torch.save(checkpoint(trunk), file)
    first, grid = trunk["pos_embed"][:, :1], trunk["pos_embed"][:, 1:]
    grid = functional.interpolate(grid.mT.unflatten(2, (stored, stored)), GRID, mode="bilinear")
    trunk["pos_embed"] = torch.cat([first, grid.flatten(2).mT], 1)
    check_checkpoint(CONCH, file)
    np.testing.assert_allclose(features(CONCH, file, PIXELS), embedding(trunk), atol=2e-5)


def test_a_trunk_with_layer_scale_is_not_taken_for_conch(tmp_path):
    trunk = vit_tensors(16, 1 + GRID**2, 4 * WIDTH, layer_scale=True)
    torch.save(checkpoint(trunk), tmp_path / "other.bin")
    with pytest.raises(BenchError, match=r"4 tensors unexpected \(blocks.0.ls1.gamma"):
        check_checkpoint(CONCH, tmp_path / "other.bin")
