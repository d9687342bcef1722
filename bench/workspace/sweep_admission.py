"""Checks a sweep's file, and gives its entry in the registry."""

import math
import os
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from bench.compute.progress import say
from bench.spec.candidate import RANDOM_WEIGHTS, Candidate
from bench.spec.errors import SettingsError, not_one_of
from bench.spec.matrix import level_words
from bench.spec.params import Cohort
from bench.spec.paths import on_disk
from bench.spec.settings_file import load_settings, read_yaml
from bench.spec.sweep import SECONDS, Reporting, Sweep
from bench.stats.catalogue import check_metric, metrics_for
from bench.workspace.admission import checked_candidates, registered_form
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry


class Design(NamedTuple):
    name: str
    sweep: Sweep
    variants: list[tuple[dict[str, str], Candidate]]  # the levels of its parts, and the candidate
    candidate_file: dict[str, Any]  # its paths start at `start`
    start: Path

    @property
    def cells(self) -> int:
        return math.prod(map(len, self.sweep.factors.values()))


def read_design(file: Path, cohort: Cohort, workspace: Workspace, asked: dict[str, Any]) -> Design:
    """`asked` has options from the command line, which come before the file's."""
    sweep = load_settings(file, Sweep).model_copy(update=asked)
    sweep = sweep.model_copy(update={"response": _response(sweep, cohort)})
    base, start, name = sweep.base, file.parent, sweep.name or file.stem[:60]
    if isinstance(base, str):
        base_file = on_disk(start / base)
        base, start = read_yaml(base_file)[0], base_file.parent
    if not isinstance(base, dict) or "matrix" in base:
        raise SettingsError(f"{file}: base: give one candidate. What varies goes under `factors`.")
    given = sweep.as_candidates(base, f"{name}-nested")
    candidates = checked_candidates(given, "", str(file), start, cohort, workspace)
    matrix = given.get("matrix", {})
    for key in [key for key in sweep.factors if key not in matrix]:
        if len(candidates[0].grid[key]) < len(sweep.factors[key]):
            raise SettingsError(f'{file}: the factor "{key}" has a level twice. Remove one.')
    cells = product(*(level_words(sweep.factors[key]) for key in matrix))
    levels = [dict(zip(matrix, cell, strict=True)) for cell in cells]
    return Design(name, sweep, list(zip(levels, candidates, strict=True)), given, start)


def enter_sweep(registry: Registry, design: Design, workspace: Workspace) -> str:
    """Its slug. A sweep of the same name is replaced."""
    variants = []
    for levels, candidate in design.variants:
        features, definition = registered_form(registry, candidate, workspace)
        definition["grid"] = swept_grid(candidate, design.sweep)
        variants.append({"levels": levels, "features": features, "definition": definition})
    slug = registry.sweep_slug(design.name)
    if registry.sweeps.get(slug, {"variants": variants})["variants"] != variants:
        say(f'This replaces the sweep "{design.name}". Its finished runs are kept for reuse.')
    registry.sweeps[slug] = design.sweep.model_dump(
        include={"replicates", *Reporting.model_fields}
    ) | {
        "name": design.name,
        "factors": list(design.sweep.factors),
        "variants": variants,
        "candidate_file": _moved(design.candidate_file, design.start, workspace.sweeps / slug),
    }
    registry.drop_unused_features()
    return slug


def swept_grid(candidate: Candidate, sweep: Sweep) -> dict[str, list[Any]]:
    """What is no factor is held at its middle value. Choosing it would use the scored samples."""
    return {
        key: values if key in sweep.factors else [values[(len(values) - 1) // 2]]
        for key, values in candidate.grid.items()
    }


def _response(sweep: Sweep, cohort: Cohort) -> str:
    response = (sweep.response or cohort.main_metric).lower()
    response = f"macro_{response}" if response in ("f1", "auroc", "auprc") else response
    # No temperature is fitted in a sweep.
    known = [name for name in metrics_for(nominal=False) if not name.startswith("calibrated")]
    if response not in (*known, SECONDS):
        raise SettingsError(f"the response {not_one_of(response, [*known, SECONDS])}")
    if response != SECONDS:
        check_metric(response, cohort.nominal)
    return response


def _moved(given: Any, start: Path, folder: Path, is_path: bool = False) -> Any:
    """A candidate file's content, with its relative paths starting at `folder`."""
    if isinstance(given, dict):
        return {
            key: _moved(value, start, folder, is_path or key in ("features", "weights"))
            for key, value in given.items()
        }
    if isinstance(given, list):
        return [_moved(value, start, folder, is_path) for value in given]
    if not is_path or given in ("", RANDOM_WEIGHTS) or Path(given).expanduser().is_absolute():
        return given
    return Path(os.path.relpath(on_disk(start.resolve() / given), folder.resolve())).as_posix()
