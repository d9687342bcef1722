"""The plug-ins of a workspace. Each version runs from its own copy, so an edit alters none."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.compute.plugins.code import Code, Installed, Kept
from bench.spec.candidate import Candidate, EncoderChoice
from bench.spec.plugin import Pin
from bench.workspace.layout import Workspace

if TYPE_CHECKING:
    from bench.features.bags import Bags
    from bench.features.own_encoder import OwnExtractor
    from bench.heads.own import OwnHead


def copies_folder(workspace: Workspace) -> Path:
    return workspace.leaderboard / "plugins"


def copy_file(workspace: Workspace, pin: Pin) -> Path:
    return copies_folder(workspace) / f"{pin.sha256[:16]}.json"


def code_of(workspace: Workspace, name: str, pin: Pin) -> Code:
    if pin.installed:
        return Installed(name, pin.sha256)
    return Kept(name, pin.sha256, copy_file(workspace, pin).absolute())


def pins_in(definition: dict[str, Any]) -> Iterator[tuple[str, Pin, str | None]]:
    """Each plug-in of a registered candidate: its name, its pin and the path of its weights."""
    encoder = definition["encoder"]
    if "pin" in encoder:
        yield encoder["name"], Pin(**encoder["pin"]), encoder.get("weights")
    if "head_pin" in definition:
        yield definition["head"], Pin(**definition["head_pin"]), None


def own_head(workspace: Workspace, candidate: Candidate, features: list[str]) -> "OwnHead | None":
    from bench.heads.own import OwnHead

    if not candidate.head_pin:
        return None
    code = code_of(workspace, candidate.head, candidate.head_pin)
    return OwnHead(code, partial(_scored_bags, workspace, features))


def own_extractor(workspace: Workspace, told: dict[str, Any]) -> "OwnExtractor":
    from bench.features.own_encoder import OwnExtractor

    encoder = EncoderChoice.model_validate(told["own"])
    pin = Pin(**told["own"]["pin"])
    weights = workspace.locate(encoder.weights) if encoder.weights else None
    code = code_of(workspace, str(encoder.name), pin)
    return OwnExtractor(code, pin.sha256, encoder.options or {}, weights, pin.weights)


def _scored_bags(workspace: Workspace, features: list[str]) -> "Bags":
    from bench.cohort.manifest import scored_samples
    from bench.compute.frames import read_frame
    from bench.features.store import FeatureStore
    from bench.workspace.runs import bags_from

    samples = scored_samples(read_frame(workspace.manifest))["sample"].to_list()
    return bags_from([FeatureStore(workspace.feature_folder(slug)) for slug in features])(samples)
