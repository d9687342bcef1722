"""Resizing on a device gives Pillow's pixels, so features do not depend on where it was done."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from bench.features.catalogue import ENCODERS
from bench.features.cutting import as_square, preprocess
from bench.features.encoders import Preprocessing
from bench.features.network import Network
from bench.features.resampling import resample

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def harsh(width, height):
    """Black beside white makes the filters overshoot."""
    values = np.random.default_rng(width).integers(-200, 456, (height, width, 3))
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def assert_as_pillow(image, recipe):
    square = torch.tensor(as_square(image, recipe)[None])
    for device in DEVICES:
        [pixels] = resample(square.to(device), recipe).cpu().numpy()
        np.testing.assert_array_equal(pixels, preprocess(image, recipe))


@settings(max_examples=200)
@given(
    sides=st.tuples(*[st.integers(8, 90)] * 2) | st.integers(1, 90).map(lambda side: (side, side)),
    crop=st.integers(12, 40),
    around=st.integers(0, 7),
    interpolation=st.sampled_from(["bicubic", "bilinear", "lanczos", "nearest"]),
    mode=st.sampled_from(["center", "squash", "border"]),
)
def test_any_image_and_recipe(sides, crop, around, interpolation, mode):
    recipe = Preprocessing(resize=crop + around, crop=crop, interpolation=interpolation, mode=mode)
    assert_as_pillow(harsh(*sides), recipe)


@pytest.mark.parametrize("side", [224, 256, 512, 513])
def test_usual_tiles_for_every_encoder(side):
    for recipe in {encoder.preprocessing for encoder in ENCODERS.values()}:
        assert_as_pillow(harsh(side, side), recipe)


@pytest.mark.parametrize("device", DEVICES)
def test_a_batch_of_mixed_sizes_keeps_its_order(device):
    recipe = Preprocessing(resize=36, crop=32)
    encoder = ENCODERS["resnet18"].model_copy(update={"preprocessing": recipe})
    network = Network(encoder, None, torch.device(device), "float32")
    images = [harsh(64, 64), harsh(20, 20), harsh(50, 41), harsh(30, 30)]
    raw = network.encode([as_square(image, recipe) for image in images], raw=True)
    alone = [network.encode([preprocess(image, recipe)])[0] for image in images]
    np.testing.assert_array_equal(raw, alone)
