"""Gives each feature set the local weights that have its pinned hash."""

from collections.abc import Sequence
from pathlib import Path

from bench.compute.files import file_digest
from bench.exports.description import Encoded, FeatureSet, Own
from bench.features.encoders import checkpoint_file
from bench.features.own_encoder import weights_digest
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.errors import BenchError, SettingsError


def with_weights(sets: Sequence[FeatureSet], given: Sequence[str]) -> list[FeatureSet]:
    """Each of `given` is a file or a folder. Its hash says whose weights it holds."""
    found = {
        sha256: str(path.absolute())
        for each in given
        for sha256, path in _recognised(Path(each).expanduser(), sets).items()
    }

    def local(name: str, sha256: str | None) -> str:
        if sha256 not in found:
            raise SettingsError(
                f"{name} was trained with local weights (SHA-256 {sha256!s:.12}), which an export "
                "does not hold. Give them with `--weights PATH`."
            )
        return found[sha256]

    def located(features: FeatureSet) -> FeatureSet:
        if isinstance(features, Own):
            pinned = features.pin.weights
            return features.model_copy(update={"weights": pinned and local(features.name, pinned)})
        if not isinstance(features, Encoded):
            return features
        encoder = features.encoder
        sha256 = encoder.weights.sha256 if features.needs_weights else RANDOM_WEIGHTS
        required = features.local_weights and features.needs_weights
        path = local(encoder.name, sha256) if required else found.get(str(sha256))
        weights = encoder.weights.model_copy(update={"path": path, "sha256": sha256})
        placed = encoder.model_copy(update={"weights": weights})
        return features.model_copy(update={"encoder": placed})

    return list(map(located, sets))


def _recognised(path: Path, sets: Sequence[FeatureSet]) -> dict[str, Path]:
    encoders = [each.encoder for each in sets if isinstance(each, Encoded)]
    own = {
        each.pin.weights: each.name for each in sets if isinstance(each, Own) and each.pin.weights
    }
    pins = {str(each.weights.sha256): each.name for each in encoders} | own
    if not pins:
        raise SettingsError("--weights: this model has no pretrained encoder. Remove it.")
    if not path.exists():
        raise SettingsError(f"--weights: there is no {path}.")
    files, lacks = set(), []
    for encoder in encoders:
        try:
            files.add(checkpoint_file(path, encoder.weights))
        except SettingsError as error:
            lacks.append(error)
    hashed = {file_digest(file): file for file in sorted(files)}
    if own and path not in files:
        hashed.setdefault(weights_digest(path), path)
    if not hashed:
        raise lacks[0]
    if matches := {sha256: file for sha256, file in hashed.items() if sha256 in pins}:
        return matches
    wanted = ", ".join(f"{name} has {sha256:.12}" for sha256, name in pins.items())
    raise BenchError(
        f"{path}: these are not the weights that the model was trained with. Their SHA-256 is "
        f"{next(iter(hashed)):.12}, and {wanted}."
    )
