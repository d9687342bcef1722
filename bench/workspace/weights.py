"""Pins each encoder's weights, and checks that they can be had before any work starts."""

from bench.compute.files import read_json, write_json
from bench.features.catalogue import ENCODERS
from bench.features.encoders import Encoder, checkpoint_file
from bench.features.store import FeatureStore
from bench.spec.candidate import RANDOM_WEIGHTS
from bench.spec.errors import BenchError
from bench.workspace.hashing import Hasher
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry


def pin_encoders(workspace: Workspace, registry: Registry, hasher: Hasher) -> dict[str, Encoder]:
    """For each feature set of a pretrained encoder. A hub's pin is kept once it is resolved."""
    pins = read_json(workspace.weights) if workspace.weights.exists() else {}
    sets: dict[tuple[str, str | None], list[str]] = {}
    for slug, each in registry.feature_sets.items():
        if "encoder" in each and "masks" not in each:
            sets.setdefault((each["encoder"], each.get("weights")), []).append(slug)
    encoders: dict[str, Encoder] = {}
    problems, kept = [], {}
    for (name, path), slugs in sets.items():
        record = registry.feature_sets[slugs[0]].get("pin")
        encoder = Encoder.model_validate(record) if record else ENCODERS[name]
        key = f"{name} from {path}" if path else name
        encoder = _with_weights(encoder, **pins.get(key, {}))
        try:
            if path == RANDOM_WEIGHTS:
                encoder = _with_weights(encoder, sha256=RANDOM_WEIGHTS, revision=None)
            elif path:
                encoder = _from_disk(encoder, path, key in pins, workspace, hasher)
            elif not encoder.weights.sha256 or not all(
                FeatureStore(workspace.feature_folder(slug)).keys() for slug in slugs
            ):
                from bench.features.hub import resolve_weights

                encoder = encoder.model_copy(update={"weights": resolve_weights(encoder.weights)})
        except BenchError as error:
            problems.append(f"{name}: {str(error).removeprefix(f'{name}: ')}")
        kept[key] = encoder.weights.model_dump(include={"file", "revision", "sha256", "path"})
        encoders |= dict.fromkeys(slugs, encoder)
    if problems:
        raise BenchError.listing(problems)
    write_json(workspace.weights, kept)
    return encoders


def stored_encoder(workspace: Workspace, slug: str) -> Encoder:
    """A feature set's encoder, as the inventory pinned it."""
    told = read_json(workspace.stage_settings(f"features/{slug}"))
    return located(Encoder.model_validate(told["encoder"]), workspace)


def located(encoder: Encoder, workspace: Workspace) -> Encoder:
    """With a stored path made absolute."""
    path = encoder.weights.path
    return _with_weights(encoder, path=str(workspace.locate(path))) if path else encoder


def _from_disk(
    encoder: Encoder, path: str, pinned: bool, workspace: Workspace, hasher: Hasher
) -> Encoder:
    if pinned and not workspace.locate(path).exists():  # a clone needs only the stored features
        return encoder
    file = checkpoint_file(workspace.locate(path), encoder.weights)
    hashed = hasher.hash(weights_input(encoder.name, path), file.parent, [file.name], False)[
        file.name
    ]
    if hashed.problem:
        raise BenchError(f"{file} {hashed.problem}")
    if not pinned or hashed.sha256 != encoder.weights.sha256:
        from bench.features.checkpoints import check_checkpoint

        check_checkpoint(encoder, file)
    # Unresolved, since a downloaded file is often a link to a name without its suffix.
    stored = path if workspace.locate(path).is_file() else f"{path}/{file.name}"
    return _with_weights(encoder, sha256=hashed.sha256, revision=None, path=stored)


def weights_input(encoder: str, path: str) -> str:
    return f"{encoder} in {path}"


def _with_weights(encoder: Encoder, **changes: str | None) -> Encoder:
    return encoder.model_copy(update={"weights": encoder.weights.model_copy(update=changes)})
