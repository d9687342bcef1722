"""`bench init`."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from bench.cohort.own_table import table_rows
from bench.cohort.patients import read_patients
from bench.cohort.recipes import TABLE_RECIPES
from bench.cohort.rows import Row
from bench.compute.files import UNFINISHED, write_bytes
from bench.compute.progress import say
from bench.spec.errors import SettingsError, not_one_of
from bench.spec.params import RECIPE_DEFAULTS, Cohort, Params
from bench.spec.settings_file import check_settings, to_yaml
from bench.workspace import pipeline
from bench.workspace.admission import enter
from bench.workspace.layout import Workspace
from bench.workspace.pools import POOLS, pool_candidates
from bench.workspace.registry import Registry
from bench.workspace.seen_files import listing
from bench.workspace.survey import slide_view


def pipeline_template() -> bytes:
    """Not named dvc.yaml, or DVC would load it wherever the package lies inside a workspace."""
    return files("bench.workspace").joinpath("templates", "pipeline.yaml").read_bytes()


def create(
    folder: Path, options: dict[str, Any], pool: str | None, weights: dict[str, Path]
) -> Params:
    """`options` are the settings of the cohort, with paths as the user typed them."""
    workspace = Workspace(folder.resolve())
    if folder.is_file():
        raise SettingsError(f"{folder} is a file. Name a folder, and give a table with --table.")
    for file in (workspace.params_file, workspace.pipeline, workspace.registry, workspace.readme):
        if file.exists():
            raise SettingsError(
                f"{file} already exists. Choose another folder, or edit its params."
            )
    if pool is not None and pool not in POOLS:
        raise SettingsError(f"--pool: {not_one_of(pool, POOLS)}")

    cohort = {
        key: workspace.stored_path(value) if isinstance(value, Path) else value
        for key, value in options.items()
    }
    if "table" not in cohort and cohort.setdefault("recipe", "demo") == "demo":
        if options.keys() - {"recipe"}:
            raise SettingsError("Say which cohort these options are for, with --recipe or --table.")
        cohort |= {"root": RECIPE_DEFAULTS["demo"]["root"], "seed": 0}
    params = check_settings({"cohort": cohort}, Params, "bench init")
    rows = _listed_rows(workspace, params.cohort)
    has_images = not rows or any(row.path for row in rows)
    if pool not in (None, "none") and not has_images:
        lack = (
            "--root holds no slides" if params.cohort.recipe else "the table has no `path` column"
        )
        raise SettingsError(f"--pool {pool} needs images, and {lack}.")
    registry = Registry()
    if absent := [str(path) for path in weights.values() if not path.expanduser().exists()]:
        raise SettingsError(f"--weights: there is no {', '.join(absent)}.")
    stored = {encoder: workspace.stored_path(path) for encoder, path in weights.items()}
    pool = pool or ("starter" if has_images else "none")
    root = workspace.image_root(params.cohort)
    view = slide_view(rows, root, params.cohort) if pool == "starter" else None
    if params.cohort.recipe and not has_images:
        say(f"There are no slides in {root}, so candidates must bring {{features: FOLDER}}.")
    for candidate in pool_candidates(pool, params.cohort, stored, view):
        enter(registry, candidate, workspace)

    workspace.root.mkdir(parents=True, exist_ok=True)
    pipeline.set_up(workspace)
    _ignore_outputs(workspace, params.cohort)
    shown = {"cohort": set(cohort), "protocol": True, "statistics": {"replicates", "level"}}
    written = params.model_dump(include=shown)  # type: ignore[arg-type]
    write_bytes(workspace.params_file, to_yaml(written).encode())
    write_bytes(workspace.pipeline, pipeline_template())
    registry.save(workspace)
    return params


def _listed_rows(workspace: Workspace, cohort: Cohort) -> list[Row]:
    """The rows of the cohort's table, if it has one. The manifest stage checks them."""
    if cohort.root and not cohort.synthetic and not workspace.locate(cohort.root).is_dir():
        raise SettingsError(f"--root: there is no folder {workspace.locate(cohort.root)}.")
    if cohort.patients:
        read_patients(workspace.locate(cohort.patients), cohort)
    if recipe := TABLE_RECIPES.get(cohort.recipe or ""):
        root = workspace.image_root(cohort)
        return recipe.read_rows(root / recipe.table, listing(workspace, root), cohort)
    return table_rows(workspace.locate(cohort.table), cohort) if cohort.table else []


def _ignore_outputs(workspace: Workspace, cohort: Cohort) -> None:
    outputs = [workspace.store, workspace.predictions, workspace.selections.parent, workspace.board]
    outputs += [workspace.robustness, workspace.explanations, workspace.sweeps, workspace.controls]
    outputs += [workspace.plots, workspace.report, workspace.root / "dvc_plots"]
    if cohort.synthetic:
        outputs.append(workspace.image_root(cohort))
    with (workspace.root / ".gitignore").open("a") as ignored:
        ignored.write("\n# Made by `dvc repro`\n")
        ignored.writelines(f"/{workspace.stored_path(output)}\n" for output in outputs)
        ignored.write(f"*{UNFINISHED}\n")
