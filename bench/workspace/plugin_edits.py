"""An edited plug-in becomes a new version of its candidates, and never replaces their results.

DVC lists the stages before it runs any, so `dvc repro` cannot add a version. It stops instead.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from bench.compute.files import digest
from bench.compute.plugins.code import read_copy, write_copy
from bench.compute.progress import say
from bench.spec.candidate import Candidate
from bench.spec.errors import BenchError, SettingsError
from bench.spec.plugin import Pin
from bench.spec.settings_file import check_settings
from bench.workspace.admission import registered_form
from bench.workspace.hashing import Hasher
from bench.workspace.layout import Workspace
from bench.workspace.plugin_pins import check_own_head, encoder_pin, head_pin, sources_now
from bench.workspace.plugins import copies_folder, copy_file, pins_in
from bench.workspace.registry import Registry

_Plugin = tuple[str, Pin, str | None]


def watch_plugins(workspace: Workspace, registry: Registry, hasher: Hasher) -> dict[str, str]:
    """Raises if one was edited. Returns the inputs by which a later edit dates the board."""
    edits, problems = _Edits(workspace, hasher), []
    inputs: dict[str, set[str]] = {}
    for title, definition in _in_use(registry):
        for name, pin, weights in pins_in(definition):
            inputs.setdefault(name, set()).add(f"{pin.sha256} {pin.weights}")
            if changed := edits.changed((name, pin, weights)):
                problems.append(
                    f'{changed} of {name} changed since "{title}" was submitted. Run '
                    "`bench submit --edited` to evaluate the new version, or undo the change."
                )
    if problems:
        raise BenchError.listing(list(dict.fromkeys(problems)))
    return {name: digest(sorted(hashes)) for name, hashes in inputs.items()}


def plugin_files(workspace: Workspace, registry: Registry) -> list[str]:
    """Stored paths of the source in use, by which even a clone sees an edit to it."""
    return [
        (PurePosixPath(pin.folder) / path).as_posix()
        for _, definition in _in_use(registry)
        for _, pin, _ in pins_in(definition)
        if pin.folder
        for path in read_copy(copy_file(workspace, pin))
    ]


def renew_edited(workspace: Workspace, registry: Registry) -> list[str]:
    """Enters a new version of whatever uses an edited plug-in. Returns the candidates' names."""
    edits, renewed = _Edits(workspace, Hasher(workspace)), []
    for each in list(registry.candidates.values()):
        if each.status == "active" and (
            form := edits.renewed(registry, each.name, each.definition)
        ):
            renewed.append(each.name)
            registry.add(each.name, *form)
    for sweep in registry.sweeps.values():
        for variant in sweep["variants"]:
            if form := edits.renewed(registry, sweep["name"], variant["definition"]):
                variant["features"], variant["definition"] = form
                registry.drop_unused_features()
    _drop_unused_copies(workspace, registry)
    return renewed


class _Edits:
    def __init__(self, workspace: Workspace, hasher: Hasher) -> None:
        self._workspace, self._hasher = workspace, hasher
        self._known: dict[_Plugin, str] = {}

    def changed(self, plugin: _Plugin) -> str:
        """Which part. What is not here, as in a clone, has not changed."""
        if plugin not in self._known:
            self._known[plugin] = self._compared(*plugin)
        return self._known[plugin]

    def renewed(
        self, registry: Registry, title: str, definition: dict[str, Any]
    ) -> tuple[list[str], dict[str, Any]] | None:
        workspace, given = self._workspace, {"name": title, **definition}
        if not (edited := [each for each in pins_in(definition) if self.changed(each)]):
            return None
        try:
            for name, pin, weights in edited:
                say(f'{name} has changed, so "{title}" is evaluated with the new version.')
                if pin.kind == "encoder":
                    pin = encoder_pin(workspace, name, pin.folder, weights)
                    given["encoder"] = given["encoder"] | {"pin": pin.model_dump()}
                else:
                    given["head_pin"] = head_pin(workspace, name, pin.folder).model_dump()
            candidate = check_settings(given, Candidate, "its definition")
            if any(pin.kind != "encoder" for _, pin, _ in edited):
                check_own_head(workspace, candidate, len(workspace.params().cohort.classes))
        except SettingsError as error:
            raise SettingsError.listing([f'"{title}": {each}' for each in error.problems]) from None
        return registered_form(registry, candidate, workspace)

    def _compared(self, name: str, pin: Pin, weights: str | None) -> str:
        try:
            sources = sources_now(self._workspace, name, pin.folder)
        except SettingsError:  # it could be read when it was submitted
            return "The source"
        copy = copy_file(self._workspace, pin)
        if sources and sources.sha256 != pin.sha256:
            # A clone may lack some of the modules, or have them as part of an installed package.
            kept = read_copy(copy)
            paths = kept.keys() & sources.texts.keys() if sources.installed else sources.texts
            if not paths or any(kept.get(path) != sources.texts[path] for path in paths):
                return "The source"
        elif sources and not pin.installed:
            write_copy(copy, sources)  # in case it was lost
        for file in sources.files.values() if sources and not sources.installed else ():
            self._hash(name, file)
        if weights and (path := self._workspace.locate(weights)).exists():
            from bench.features.own_encoder import weights_digest

            if weights_digest(path, partial(self._hash, name)) != pin.weights:
                return "The weights"
        return ""

    def _hash(self, name: str, file: Path) -> str:
        """The hasher also notes the file's times, which reading commands check."""
        hashed = self._hasher.hash(name, file.parent, [file.name], images=False)[file.name]
        if hashed.problem:
            raise BenchError(f"{file} {hashed.problem}")
        return str(hashed.sha256)


def _in_use(registry: Registry, hidden: bool = False) -> Iterator[tuple[str, dict[str, Any]]]:
    for each in registry.candidates.values():
        if hidden or each.status == "active":
            yield each.name, each.definition
    for sweep in registry.sweeps.values():
        yield from ((sweep["name"], variant["definition"]) for variant in sweep["variants"])


def _drop_unused_copies(workspace: Workspace, registry: Registry) -> None:
    """Those of failed submits. The saved registry counts too, since a rollback returns to it."""
    used = {
        copy_file(workspace, pin)
        for each in (registry, Registry.load(workspace))
        for _, definition in _in_use(each, hidden=True)
        for _, pin, _ in pins_in(definition)
    }
    for file in set(copies_folder(workspace).glob("*.json")) - used:
        file.unlink()
