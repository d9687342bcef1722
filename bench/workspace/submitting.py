"""Submitting and withdrawing candidates."""

from pathlib import Path

from bench.compute.progress import say
from bench.spec.errors import BenchError
from bench.workspace import pipeline
from bench.workspace.admission import enter, read_candidates
from bench.workspace.layout import Workspace
from bench.workspace.plugin_edits import renew_edited
from bench.workspace.registry import Registry
from bench.workspace.rollback import drop_unregistered, register_and_run, sole_writer


def submit(workspace: Workspace, files: list[Path], run: bool) -> list[str]:
    """Returns the candidates' names."""
    candidates = read_candidates(files, workspace.params().cohort, workspace)
    with sole_writer(workspace):
        registry = Registry.load(workspace)
        replaced = {slug for slug, each in registry.candidates.items() if each.status == "replaced"}
        for candidate in candidates:
            enter(registry, candidate, workspace)
        renewed = renew_edited(workspace, registry)
        register_and_run(workspace, registry, *(["board"] if run else []))
    for slug, each in registry.candidates.items():
        if each.status == "replaced" and slug not in replaced:
            say(f'The earlier version is now "{each.name}". The procedures still choose among it.')
    return [candidate.name for candidate in candidates] + renewed


def withdraw(workspace: Workspace, name: str, purge: bool, run: bool) -> None:
    with sole_writer(workspace):
        registry = Registry.load(workspace)
        is_candidate = any(each.name == name for each in registry.candidates.values())
        if not is_candidate and (slug := registry.sweep_slug(name)) in registry.sweeps:
            registry.withdrawn_sweeps.append(registry.sweeps.pop(slug)["name"])
            registry.drop_unused_features()
            registry.save(workspace)
            kept = workspace.stored_path(workspace.sweeps / slug)
            say(f'The sweep "{name}" is no longer a stage. Its files stay in {kept}.')
        elif purge:
            registry.purge(registry.find(name))
            registry.save(workspace)
            drop_unregistered(workspace)
            say(f'Purged "{name}". The board counts purges.')
        else:
            slug = registry.find(name)
            if registry.candidates[slug].status == "active":
                registry.candidates[slug].status = "withdrawn"
            registry.save(workspace)
            say(f'Withdrew "{name}". Its row is hidden, and the procedures still choose among it.')
        if run and workspace.board.exists() and not pipeline.reproduce(workspace, "board"):
            raise BenchError("That is recorded, but the board was not rebuilt; the cause is above.")
