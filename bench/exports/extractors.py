"""From an export's record of a feature set to its weights and its extractor."""

import math
from collections.abc import Sequence
from pathlib import Path

from bench.compute.files import file_digest
from bench.exports.description import Encoded, FeatureSet, Measured
from bench.features.encoded import Extractor
from bench.features.encoders import Encoder, checkpoint_file
from bench.features.hdab import HdabExtractor
from bench.features.neural import NeuralExtractor
from bench.features.pixels import PixelExtractor
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.errors import BenchError, SettingsError


def extractor_of(features: Encoded | Measured) -> Extractor:
    if isinstance(features, Measured):
        return HdabExtractor(features.masks)
    if features.kind == "pixels":
        return PixelExtractor(features.encoder)
    encoder, expected = features.encoder, features.sum_of_weights
    if expected is not None and not math.isclose(sum_of_random(encoder), expected, abs_tol=0.01):
        raise BenchError(
            f"{encoder.name}: this torch and timm draw other random weights than the model was "
            "trained on. Install the versions in its model card, or export it again."
        )
    return NeuralExtractor(encoder, features.precision)


def sum_of_random(encoder: Encoder) -> float:
    import torch

    from bench.features.checkpoints import load_model

    model = load_model(encoder, None, torch.device("cpu"))
    return sum(float(each.double().sum()) for each in model.parameters())


def with_weights(sets: Sequence[FeatureSet], given: Sequence[str]) -> list[FeatureSet]:
    """Each of `given` is `PATH` or `ENCODER=PATH`. Its hash says whose weights it holds."""
    encoders = [each.encoder for each in sets if isinstance(each, Encoded)]
    files = dict(_pinned_file(each, encoders) for each in given)

    def located(features: Encoded) -> Encoded:
        encoder = features.encoder
        file, sha256 = files.get(encoder.weights.sha256), encoder.weights.sha256
        if not features.needs_weights:
            file, sha256 = None, RANDOM_WEIGHTS
        elif features.local_weights and not file:
            raise SettingsError(
                f"{encoder.name} was trained with a local checkpoint (SHA-256 {sha256!s:.12}), "
                "which an export does not hold. Give it with `--weights PATH`."
            )
        weights = encoder.weights.model_copy(update={"path": file, "sha256": sha256})
        placed = encoder.model_copy(update={"weights": weights})
        return features.model_copy(update={"encoder": placed})

    return [located(each) if isinstance(each, Encoded) else each for each in sets]


def _pinned_file(given: str, encoders: list[Encoder]) -> tuple[str | None, str]:
    if not encoders:
        raise SettingsError("--weights: this model has no pretrained encoder. Remove it.")
    name, _, rest = given.partition("=")
    named = [each for each in encoders if rest and each.name.lower() == name.lower()]
    path, encoders = Path(rest if named else given).expanduser(), named or encoders
    files, absent = set(), []
    for encoder in encoders:
        try:
            files.add(checkpoint_file(path, encoder.weights))
        except SettingsError as error:
            absent.append(error)
    if not files:
        raise absent[0]
    for file in sorted(files):
        if (sha256 := file_digest(file)) in (each.weights.sha256 for each in encoders):
            return sha256, str(file)
    pins = sorted({f"{each.name} has {each.weights.sha256!s:.12}" for each in encoders})
    raise BenchError(
        f"{path}: these are not the weights that the model was trained with. Their SHA-256 is "
        f"{sha256:.12}, and {', '.join(pins)}."
    )
