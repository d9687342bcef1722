"""Each record against its maker's published figures. No weights are needed."""

import json

import pytest
import torch

from bench.features.catalogue import ENCODERS
from bench.features.encoders import Encoder, checkpoint_file
from bench.features.models import Model
from bench.spec.errors import SettingsError

PARAMETERS = {
    "resnet18": 11_176_512,
    "resnet50": 23_508_032,
    "swin-tiny": 27_519_354,
    "dinov2-s": 21_628_800,
    "uni2-h": 681_394_176,
    "virchow2": 631_239_424,
    "conch": 87_567_104,
    "uni": 303_350_784,
    "virchow": 631_229_184,
    "phikon": 85_798_656,
    "phikon-v2": 303_350_784,
    "h-optimus-0": 1_134_774_272,
    "prov-gigapath": 1_134_953_984,
    # The published count has a position table for 518 px, which is resampled for 224 px.
    "midnight": 1_136_479_232 - (37**2 - 16**2) * 1536,
    "stainnet": 21_665_664,
    "stainnet-base": 85_798_656,
}
# Position table, first MLP weight, prefix tokens, heads, activation.
TRANSFORMERS = {
    "uni2-h": ((1, 256, 1536), (8192, 1536), 9, 24, "SiLU"),
    "virchow2": ((1, 261, 1280), (6832, 1280), 5, 16, "SiLU"),
    "conch": ((1, 785, 768), (3072, 768), 1, 12, "GELU"),
    "uni": ((1, 197, 1024), (4096, 1024), 1, 16, "GELU"),
    "virchow": ((1, 257, 1280), (6832, 1280), 1, 16, "SiLU"),
    "phikon": ((1, 197, 768), (3072, 768), 1, 12, "GELU"),
    "phikon-v2": ((1, 197, 1024), (4096, 1024), 1, 16, "GELU"),
    "h-optimus-0": ((1, 256, 1536), (8192, 1536), 5, 24, "SiLU"),
    "prov-gigapath": ((1, 197, 1536), (8192, 1536), 1, 24, "SiLU"),
    "midnight": ((1, 257, 1536), (8192, 1536), 1, 24, "SiLU"),
    "stainnet": ((1, 197, 384), (1536, 384), 1, 6, "GELU"),
    "stainnet-base": ((1, 197, 768), (3072, 768), 1, 12, "GELU"),
}


def changed(encoder, **weights):
    return encoder.model_copy(update={"weights": encoder.weights.model_copy(update=weights)})


@pytest.mark.parametrize("name", ENCODERS)
def test_a_record_builds_the_published_model(name):
    encoder = ENCODERS[name]
    model = Model(encoder)
    assert sum(parameter.numel() for parameter in model.parameters()) == PARAMETERS[name]
    if name in TRANSFORMERS:
        assert all(parameter.is_meta for parameter in model.parameters())
        trunk, block = model.trunk, model.trunk.blocks[0]
        assert TRANSFORMERS[name] == (
            trunk.pos_embed.shape,
            block.mlp.fc1.weight.shape,
            trunk.num_prefix_tokens,
            block.attn.num_heads,
            type(block.mlp.act).__name__,
        )
        assert trunk.norm.eps == block.norm1.eps == 1e-6
        trunk.blocks = trunk.blocks[:1]  # the others give the same shape, slowly
    side = encoder.preprocessing.crop
    features = model.eval().to("meta")(torch.empty(2, 3, side, side, device="meta"))
    assert features.shape == (2, encoder.width)


@pytest.mark.parametrize("encoder", ENCODERS.values(), ids=ENCODERS)
def test_a_record_survives_json(encoder):
    stored = json.dumps(encoder.model_dump(mode="json"))
    assert Encoder.model_validate(json.loads(stored)) == encoder


def test_only_pinned_records_claim_to_have_met_their_weights():
    for encoder in ENCODERS.values():
        assert encoder.met_real_weights == bool(encoder.weights.sha256 and encoder.weights.revision)


def test_the_key_covers_every_field_that_changes_a_feature():
    encoder = changed(ENCODERS["virchow2"], sha256="a")
    changes = {
        "architecture": "vit_large_patch14_224",
        "arguments": {},
        "swiglu": False,
        "embedding": "cls",
        "layout": "timm",
        "preprocessing": ENCODERS["uni"].preprocessing,
        "weights": changed(encoder, sha256="b").weights,
    }
    descriptions = {"name", "width", "licence", "training_data", "trained_on_tcga"}
    assert set(Encoder.model_fields) == {*changes, *descriptions, "met_real_weights"}
    for field, value in changes.items():
        other = encoder.model_copy(update={field: value})
        assert other.what_changes_features() != encoder.what_changes_features(), field


def test_the_key_ignores_where_the_weights_came_from():
    encoder = changed(ENCODERS["uni"], sha256="a")
    moved = changed(encoder, path="/elsewhere", revision="b", repository="mirror/UNI")
    moved = moved.model_copy(update={"licence": "MIT"})
    assert moved.what_changes_features() == encoder.what_changes_features()


def test_there_is_no_key_without_a_hash():
    with pytest.raises(ValueError, match="until the weights have a hash"):
        ENCODERS["uni"].what_changes_features()


def test_a_path_is_the_file_or_its_folder(tmp_path):
    weights = ENCODERS["uni"].weights
    with pytest.raises(SettingsError, match="absent does not exist"):
        checkpoint_file(tmp_path / "absent", weights)
    with pytest.raises(SettingsError, match=r"holds no pytorch_model\.bin"):
        checkpoint_file(tmp_path, weights)
    for name in ("model.safetensors", "pytorch_model.bin"):  # the record's own name comes first
        (tmp_path / name).touch()
        assert checkpoint_file(tmp_path, weights) == tmp_path / name
    (tmp_path / "mine.pth").touch()
    assert checkpoint_file(tmp_path / "mine.pth", weights) == tmp_path / "mine.pth"
