"""Running a sweep."""

from pathlib import Path
from typing import Any

from bench.compute.progress import say
from bench.spec.errors import SettingsError
from bench.spec.phrases import counted
from bench.workspace.layout import Workspace
from bench.workspace.plugin_edits import renew_edited
from bench.workspace.registry import Registry
from bench.workspace.rollback import register_and_run, sole_writer
from bench.workspace.sweep_admission import Design, enter_sweep, read_design, swept_grid


def run_sweep(workspace: Workspace, file: Path, asked: dict[str, Any], run: bool) -> Path:
    """Registers it and brings it up to date. Returns its folder."""
    params = workspace.params()
    design = read_design(file, params.cohort, workspace, asked)
    protocol = params.protocol
    by_default = (
        protocol.outer_folds * protocol.inner_folds if protocol.scheme == "patient" else None
    )
    if by_default and (design.sweep.replicates or 0) > protocol.repeats * by_default:
        raise SettingsError(
            f"{file}: replicates: each takes an inner fold, and there are "
            f"{protocol.repeats * by_default}. Ask for fewer, or raise protocol.repeats."
        )
    _say_size(design, design.sweep.replicates or by_default)
    with sole_writer(workspace):
        registry = Registry.load(workspace)
        slug = enter_sweep(registry, design, workspace)
        renew_edited(workspace, registry)
        # A board that is there must stay up to date with the registry.
        targets = [f"sweep@{slug}", *["board"] * workspace.board.exists()]
        register_and_run(workspace, registry, *(targets if run else []))
    return workspace.sweeps / slug


def _say_size(design: Design, replicates: int | None) -> None:
    shape = " × ".join(f"{len(levels)} {key}" for key, levels in design.sweep.factors.items())
    runs = "each run on every inner fold"
    if replicates:
        runs = f"{counted(replicates, 'replicate')}, {counted(design.cells * replicates, 'run')}"
    say(f"{design.name}: {shape} = {counted(design.cells, 'cell')}, {runs}.")
    held = {
        f"{key} = {values[0]}"
        for _, candidate in design.variants
        for key, values in swept_grid(candidate, design.sweep).items()
        if values != candidate.grid[key]
    }
    if held:
        say(f"Not a factor, so held at the middle of its grid: {', '.join(sorted(held))}.")
    if differing := _also_differing(design):
        say(f"Levels keep their own defaults, so they also differ in: {', '.join(differing)}.")


def _also_differing(design: Design) -> list[str]:
    """What is no factor, and yet has several values among the cells that have it."""
    values: dict[str, set[str]] = {}
    for _, candidate in design.variants:
        options = candidate.base_setting.options() | {"solver": candidate.solver.name}
        for key, value in (options | swept_grid(candidate, design.sweep)).items():
            values.setdefault(key, set()).add(str(value))
    return [
        key for key, seen in values.items() if len(seen) > 1 and key not in design.sweep.factors
    ]
