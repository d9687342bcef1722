"""A feature set and a candidate as an export describes them: with no path of this machine."""

from typing import Any

from bench.compute.files import read_json
from bench.exports import description as records
from bench.exports.recipes import sum_of_random
from bench.features.encoders import Encoder
from bench.features.store import FeatureStore
from bench.spec.candidate import RANDOM_WEIGHTS, EncoderChoice
from bench.workspace.layout import Workspace

_ELSEWHERE = "not exported"  # in the place of a path


def feature_set(
    workspace: Workspace, slug: str, name: str, samples: list[str]
) -> records.FeatureSet:
    told = read_json(workspace.stage_settings(f"features/{slug}"))
    store = FeatureStore(workspace.feature_folder(slug))
    index = store.index(samples)
    width = index["width"][0]
    if "folder" in told:
        return records.Imported(name=name, width=width, one_vector=index["tiles"].max() == 1)
    if "masks" in told:
        return records.Measured(width=width, view=told["view"], masks=told["masks"])
    if "own" in told:
        own = _encoder_without_paths(told["own"])
        options = EncoderChoice.model_validate(own).options or {}
        return records.Own(
            width=width, view=told["view"], name=own["name"], options=options, pin=own["pin"]
        )
    weights = told["encoder"]["weights"]
    encoder = Encoder.model_validate(told["encoder"] | {"weights": weights | {"path": None}})
    drawn = weights["sha256"] == RANDOM_WEIGHTS and "pixels" not in told
    return records.Encoded(
        kind="pixels" if "pixels" in told else "encoder",
        width=width,
        view=told["view"],
        precision=store.record()["precision"],
        encoder=encoder,
        local_weights=weights["path"] is not None,
        sum_of_weights=sum_of_random(encoder) if drawn else None,
    )


def without_paths(candidate: dict[str, Any]) -> dict[str, Any]:
    cleared = candidate | {"encoder": _encoder_without_paths(candidate["encoder"])}
    if pin := candidate.get("head_pin"):
        cleared["head_pin"] = pin | {"folder": None}
    return cleared


def _encoder_without_paths(given: dict[str, Any]) -> dict[str, Any]:
    encoder = dict(given)
    if pin := encoder.get("pin"):
        encoder["pin"] = pin | {"folder": None}
    if folders := encoder.get("features"):
        both = isinstance(folders, dict)
        encoder["features"] = dict.fromkeys(folders, _ELSEWHERE) if both else _ELSEWHERE
    if encoder.get("weights", RANDOM_WEIGHTS) != RANDOM_WEIGHTS:
        encoder["weights"] = _ELSEWHERE
    return encoder
