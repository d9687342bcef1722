"""Finds the plug-ins that a candidate names, checks them, and pins their source and weights."""

import ast
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from bench.compute.plugins.code import Code, Installed, Kept, write_copy
from bench.compute.plugins.sources import Sources, find_sources, is_beside, parsed
from bench.spec.candidate import Candidate
from bench.spec.errors import BenchError, SettingsError, suggestion
from bench.spec.plugin import Pin, is_plugin
from bench.workspace.layout import Workspace
from bench.workspace.plugins import copy_file, pins_in
from bench.workspace.registry import Registry

_CHECKPOINTS = (".pt", ".pth", ".ckpt", ".bin", ".safetensors", ".onnx", ".keras")
_ARRAYS = (".npy", ".npz", ".h5", ".pkl", ".pickle", ".joblib")


def sources_now(workspace: Workspace, name: str, folder: str | None) -> Sources | None:
    return find_sources(name.partition(":")[0], workspace.locate(folder) if folder else None)


def with_head_pin(given: Any, start: Path, workspace: Workspace) -> Any:
    """A candidate file's content. What it may hold depends on the head's kind, so that is first."""
    if not isinstance(given, dict):
        return given
    given = {key: value for key, value in given.items() if key != "head_pin"}
    if not is_plugin(given.get("head")):
        return given
    with _setting("head"):
        name, folder = _located(given["head"], start, workspace)
    return given | {"head": name, "head_pin": head_pin(workspace, name, folder).model_dump()}


def head_pin(workspace: Workspace, name: str, folder: str | None) -> Pin:
    from bench.heads.own import kind_of

    with _setting("head"):
        code, pin = _pinned(workspace, name, folder)
        kind, needs_order = kind_of(code)
    return pin.model_copy(update={"kind": kind, "needs_order": needs_order})


def check_own_head(workspace: Workspace, candidate: Candidate, classes: int) -> None:
    if candidate.head_pin:
        from bench.heads.own import check_head

        with _setting("head"):
            code, _ = _pinned(workspace, candidate.head, candidate.head_pin.folder)
            check_head(code, candidate, classes)


def with_encoder_pin(candidate: Candidate, start: Path, workspace: Workspace) -> Candidate:
    """Its `weights` are a stored path by now."""
    name, pin = candidate.encoder.name, None
    if is_plugin(name):
        with _setting("encoder"):
            name, folder = _located(str(name), start, workspace)
        pin = encoder_pin(workspace, name, folder, candidate.encoder.weights)
    encoder = candidate.encoder.model_copy(update={"name": name, "pin": pin})
    return candidate.model_copy(update={"encoder": encoder})


def encoder_pin(workspace: Workspace, name: str, folder: str | None, weights: str | None) -> Pin:
    with _setting("encoder"):
        code, pin = _pinned(workspace, name, folder, weights)
        code.load()
    if not weights:
        return pin
    from bench.features.own_encoder import weights_digest

    if workspace.root.resolve().is_relative_to(workspace.locate(weights).resolve()):
        raise SettingsError("encoder.weights: this folder holds the workspace. Name the file.")
    if workspace.locate(weights).exists():
        return pin.model_copy(update={"weights": weights_digest(workspace.locate(weights))})
    # A clone has the features, though not the weights.
    known = [each.get("own", {}) for each in Registry.load(workspace).feature_sets.values()]
    hashes = [each["pin"]["weights"] for each in known if each.get("weights") == weights]
    return pin.model_copy(update={"weights": hashes[-1] if hashes else None})


def keep_copies(workspace: Workspace, definition: dict[str, Any]) -> None:
    for name, pin, _ in pins_in(definition):
        sources = None if pin.installed else sources_now(workspace, name, pin.folder)
        if sources and sources.sha256 == pin.sha256:
            write_copy(copy_file(workspace, pin), sources)
        elif not (pin.installed or copy_file(workspace, pin).exists()):
            raise BenchError(f"{name} changed while it was being submitted. Submit it again.")


@contextmanager
def _setting(key: str) -> Iterator[None]:
    """What a plug-in prints must not end up in `--format json`."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except BenchError as error:
        raise SettingsError(f"{key}: {error}") from None


def _located(typed: str, start: Path, workspace: Workspace) -> tuple[str, str | None]:
    """Its name as `module:attribute`, and the folder that the module lies in."""
    module, _, attribute = (part.strip() for part in typed.rpartition(":"))
    if is_file := module.endswith(".py"):
        file = start / Path(module.replace("\\", "/")).expanduser()
        start, module = file.parent, file.stem
    words = [*module.replace("-", "_").split("."), *attribute.split(".")]
    if not all(word and f"_{word}".isidentifier() for word in words):
        raise SettingsError(f'"{typed}" is not `module:attribute`, as in `my_code:build`.')
    name = f"{module}:{attribute}"
    if is_beside(module, start):
        return name, workspace.stored_path(start)
    if start.resolve().parent == workspace.sweeps.resolve():  # the file that a sweep wrote
        variants = Registry.load(workspace).sweeps.get(start.resolve().name, {}).get("variants", [])
        for known, pin, _ in (each for v in variants for each in pins_in(v["definition"])):
            if known == name:
                return name, pin.folder
    if is_file or not find_sources(module, None):
        nearby = suggestion(module, [file.stem for file in start.glob("*.py")])
        raise SettingsError(
            f"there is no {start / module.replace('.', '/')}.py, and no installed module "
            f'"{module}".{nearby}'
        )
    return name, None


def _pinned(
    workspace: Workspace, name: str, folder: str | None, weights: str | None = None
) -> tuple[Code, Pin]:
    try:
        sources = sources_now(workspace, name, folder)
    except SettingsError as error:
        raise SettingsError(f"{name}: {error}") from None
    if sources is None:
        raise SettingsError(f"{name}: its source is not here.")
    pin = Pin(sha256=sources.sha256, folder=folder, installed=sources.installed)
    if sources.installed:
        return Installed(name, pin.sha256), pin
    _refuse_unpinned_files(workspace, name, sources, weights)
    return Kept(name, pin.sha256, sources), pin


def _refuse_unpinned_files(
    workspace: Workspace, name: str, sources: Sources, weights: str | None
) -> None:
    pinned = workspace.locate(weights).resolve() if weights else None
    for path, file in sources.files.items():
        for node in ast.walk(parsed(sources, path)):
            text = node.value if isinstance(node, ast.Constant) else None
            if not (isinstance(text, str) and text.isprintable() and text.strip("./~")):
                continue
            typed = Path(os.path.expanduser(text))  # noqa: PTH111 (Path's raises for ~nobody)
            for named in (file.parent / typed, workspace.root / typed):
                if _holds_weights(named, text) and not (
                    pinned and named.resolve().is_relative_to(pinned)
                ):
                    raise SettingsError(
                        f"{name}: {path}, line {getattr(node, 'lineno', 1)} names {named}, and a "
                        "change to it would go unnoticed. Give it to an encoder as "
                        "`weights` in the candidate, and take `weights` as an argument."
                    )


def _holds_weights(path: Path, typed: str) -> bool:
    """A bare word that happens to be a folder's name is not taken for a path."""
    with suppress(OSError):  # too long for a name
        if path.is_dir():
            return "/" in typed and any(each.suffix in _CHECKPOINTS for each in path.iterdir())
        return path.suffix in _CHECKPOINTS + _ARRAYS and path.is_file()
    return False
