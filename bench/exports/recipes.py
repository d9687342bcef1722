"""From an export's record of a feature set to the recipe that makes it on this machine."""

import math
from pathlib import Path

import torch

from bench.compute.executor import precision_for_new_features
from bench.compute.progress import say
from bench.exports.description import Encoded, Measured, Own
from bench.exports.plugins import Copies, code_of
from bench.features.encoders import Encoder
from bench.features.hdab import HdabExtractor
from bench.features.neural import NeuralExtractor
from bench.features.own_encoder import OwnExtractor
from bench.features.pixels import PixelExtractor
from bench.features.recipe import Recipe
from bench.spec.errors import BenchError


def recipe_of(features: Encoded | Measured | Own, method: int, copies: Copies) -> Recipe:
    view = features.view
    if isinstance(features, Measured):
        return Recipe(HdabExtractor(features.masks), view, method)
    if isinstance(features, Own):
        pin, weights = features.pin, Path(features.weights) if features.weights else None
        code = code_of(features.name, pin, copies)
        extractor = OwnExtractor(code, pin.sha256, features.options, weights, pin.weights)
        return Recipe(extractor, view, method)
    encoder, expected = features.encoder, features.sum_of_weights
    if features.kind == "pixels":
        return Recipe(PixelExtractor(encoder), view, method)
    if expected is not None and not math.isclose(sum_of_random(encoder), expected, abs_tol=0.01):
        raise BenchError(
            f"{encoder.name}: this torch and timm draw other random weights than the model was "
            "trained on. Install the versions in its model card, or export it again."
        )
    return Recipe(
        NeuralExtractor(encoder, _precision(features)), view, method, None, encoder.weights
    )


def sum_of_random(encoder: Encoder) -> float:
    from bench.features.checkpoints import load_model

    model = load_model(encoder, None, torch.device("cpu"))
    return sum(float(each.double().sum()) for each in model.parameters())


def _precision(features: Encoded) -> str:
    """Emulated bfloat16 is many times slower, and still rounds otherwise than the hardware did."""
    if features.precision not in ("float32", precision_for_new_features()):
        say(f"{features.encoder.name}: no {features.precision} here, so it runs in float32.")
        return "float32"
    return features.precision
