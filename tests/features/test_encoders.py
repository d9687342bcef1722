import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torchvision import transforms

from bench.cohort.demo.drawing import draw_field
from bench.cohort.demo.plan import plan_cohort
from bench.features.catalogue import ENCODERS
from bench.features.extraction import extract
from bench.features.general_encoders import GENERAL_ENCODERS
from bench.features.hub import fetch_weights, pin_timm_model
from bench.features.network import BATCH_SIZES, Network
from bench.images.sources import Source
from bench.spec.errors import BenchError, SettingsError
from bench.spec.view import View


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    path = tmp_path_factory.mktemp("field") / "field.png"
    draw_field(plan_cohort(0)[0]).crop((0, 0, 448, 333)).save(path)
    return path


def encode(encoder, paths, view="whole", precision="float32"):
    network = Network(encoder, fetch_weights(encoder.weights), torch.device("cpu"), precision)
    entries = extract(map(Source, paths), View(name=view), encoder.preprocessing, network)
    return {source.path: entry for source, entry in entries}


def official(encoder, images):
    model = timm.create_model(encoder.architecture, True, num_classes=0, **encoder.arguments).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    if encoder.name == "dinov2-s":  # its maker's steps; timm's stay at 518 px
        resize = transforms.Resize(256, transforms.InterpolationMode.BICUBIC)
        transform.transforms[:2] = resize, transforms.CenterCrop(224)
    with torch.no_grad():
        return model(torch.stack([transform(image) for image in images])).numpy()


@pytest.mark.parametrize(
    "name", [*(each.name for each in GENERAL_ENCODERS), "timm:test_resnet.r160_in1k"]
)
def test_real_weights_give_timms_own_features(name, field):
    encoder = ENCODERS.get(name) or pin_timm_model(name)
    features = encode(encoder, [field])[field].features
    np.testing.assert_allclose(features, official(encoder, [Image.open(field)]), atol=2e-4)
    assert features.shape == (1, encoder.width or 96)


def test_batches_span_images_and_a_bad_file_costs_no_other(field, tmp_path):
    encoder, small, broken = ENCODERS["resnet18"], tmp_path / "small.png", tmp_path / "broken.png"
    Image.open(field).crop((0, 0, 100, 200)).save(small)
    broken.write_text("not an image")
    entries = encode(encoder, [small, broken, field], "tiles")
    assert isinstance(entries[broken], BenchError)
    assert [len(entries[path].features) for path in (small, field)] == [1, 4]
    padded = np.pad(Image.open(field), ((0, 115), (0, 0), (0, 0)), constant_values=255)
    tiles = [Image.fromarray(padded[y : y + 224, x : x + 224]) for x, y in entries[field].corners]
    np.testing.assert_allclose(entries[field].features, official(encoder, tiles), atol=2e-4)


@pytest.mark.parametrize("name", ["resnet18", "dinov2-s"])
def test_bfloat16_features_are_close_to_float32(name, field, monkeypatch):
    monkeypatch.setitem(BATCH_SIZES, "cpu", 1)  # a batch is padded, and emulation is slow
    full, half = (
        encode(ENCODERS[name], [field], precision=precision)[field].features
        for precision in ("float32", "bfloat16")
    )
    assert half.dtype == np.float32
    assert 0.995 < np.corrcoef(full, half)[0, 1] < 1 - 1e-8


def test_weights_with_another_hash_are_refused():
    with pytest.raises(BenchError, match="not the pinned weights"):
        fetch_weights(ENCODERS["resnet18"].weights.model_copy(update={"sha256": "0" * 64}))


@pytest.mark.parametrize("name", ["timm:resnet18x", "timm:resnet18.nothing", "timm:"])
def test_an_unknown_timm_model_is_refused(name):
    with pytest.raises(SettingsError, match="no pretrained model"):
        pin_timm_model(name)
