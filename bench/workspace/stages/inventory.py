"""Runs every time. Its files change only with the inputs, so later stages can be skipped."""

from dataclasses import fields, replace
from typing import Any

import polars as pl

from bench.cohort.kinds import settle_kinds
from bench.cohort.manifest import reason_to_exclude
from bench.cohort.own_table import as_on_disk, table_rows
from bench.cohort.patients import read_patients
from bench.cohort.recipes import TABLE_RECIPES, recipe_rows, stored_table
from bench.cohort.rows import Row
from bench.compute.files import digest, file_digest, read_json, write_json
from bench.compute.frames import read_frame, write_frame
from bench.compute.progress import say
from bench.images.sources import is_image
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.workspace.copy_search import search_copies
from bench.workspace.feature_files import feature_hashes
from bench.workspace.hashing import Hashed, Hasher
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.plugin_edits import plugin_files, watch_plugins
from bench.workspace.registry import Registry
from bench.workspace.split_files import published_splits, splits_files
from bench.workspace.stage_settings import stage_settings
from bench.workspace.stages.demo import ensure_demo
from bench.workspace.weights import pin_encoders, weights_input

COHORT = "the cohort"


def run(workspace: Workspace) -> None:
    params, registry, hasher = workspace.params(), Registry.load(workspace), Hasher(workspace)
    cohort = params.cohort
    settings = stage_settings(params, registry)
    encoders = pin_encoders(workspace, registry, hasher)
    location = cohort.model_dump(include={"recipe", "table", "root"})
    rows = _cohort_rows(workspace, cohort, hasher, _earlier_rows(workspace, location))
    inputs = {COHORT: digest([(row.path, row.sha256) for row in rows])}
    inputs |= watch_plugins(workspace, registry, hasher)
    settings["manifest"]["copies"] = search_copies(workspace, cohort, rows)
    if cohort.patients:
        settings["manifest"]["patients"] = _patients(workspace, cohort, cohort.patients)
    split_files = splits_files(params)
    if params.protocol.splits:
        settings["splits"]["published"] = published_splits(workspace, params, rows)
    for slug, definition in registry.feature_sets.items():
        if "folder" in definition:
            hashes = feature_hashes(workspace, slug, definition["folder"], hasher)
            definition, inputs[slug] = definition | {"hashes": hashes}, digest(hashes)
        elif encoder := encoders.get(slug):
            if "weights" in definition:
                name = weights_input(encoder.name, definition["weights"])
                inputs[name] = str(encoder.weights.sha256)
            kept = {key: value for key, value in definition.items() if key in ("view", "pixels")}
            definition = {"encoder": encoder.model_dump(), **kept}
        settings[f"features/{slug}"] = definition

    schema = {field.name: pl.String for field in fields(Row)}
    write_frame(workspace.rows, pl.from_dicts([vars(row) for row in rows], schema=schema))
    for stage, told in settings.items():
        method = METHODS[stage.partition("/")[0]]
        write_json(workspace.stage_settings(stage), told | {"method": method})
    files = _settings_files(workspace, cohort, split_files + plugin_files(workspace, registry))
    sources = {"methods": METHODS, "location": location, "files": files, "inputs": inputs}
    folders = [each.get("folder") for each in registry.feature_sets.values()]
    places = [each for each in (cohort.table, cohort.root, *folders, *split_files) if each]
    write_json(workspace.sources, sources | {"places": list(dict.fromkeys(places))})
    current = {workspace.rows, workspace.sources, *map(workspace.stage_settings, settings)}
    for file in set(workspace.inventory.rglob("*.*")) - current - set(workspace.copies.glob("*")):
        file.unlink()
    hasher.save()
    # The board depends on this folder, which must exist even with no candidates.
    workspace.predictions.mkdir(exist_ok=True)


def _patients(workspace: Workspace, cohort: Cohort, stored: str) -> list[str]:
    table, earlier = workspace.locate(stored), workspace.stage_settings("manifest")
    if (
        not table.exists()
        and earlier.exists()
        and read_json(earlier)["cohort"]["patients"] == stored
    ):
        return read_json(earlier)["patients"]
    return read_patients(table, cohort)


def _earlier_rows(workspace: Workspace, location: dict[str, Any]) -> list[Row]:
    """The last inventory, if it was of this cohort. A mistyped path must not fall back on it."""
    if workspace.sources.exists() and read_json(workspace.sources)["location"] == location:
        return [Row(**row) for row in read_frame(workspace.rows).iter_rows(named=True)]
    return []


def _cohort_rows(
    workspace: Workspace, cohort: Cohort, hasher: Hasher, earlier: list[Row]
) -> list[Row]:
    root = workspace.image_root(cohort)
    if cohort.synthetic:
        ensure_demo(root, cohort.seed)
    rows = _listed_rows(workspace, cohort, hasher, earlier)
    paths = [row.path for row in rows if row.path and not reason_to_exclude(row, cohort)]
    hashed = hasher.hash(COHORT, root, paths, images=True, no_slides=cohort.slides is False)
    known = {
        row.path: Hashed(row.sha256, row.pixels, row.problem, row.kind)
        for row in earlier
        if row.sha256
    }
    if known and not any((root / path).exists() for path in paths):
        say(f"The images are not in {root}, so their stored hashes stand.")
        hashed = {path: known.get(path, result) for path, result in hashed.items()}
    rows = [replace(row, **hashed.get(row.path or "", Hashed())._asdict()) for row in rows]
    return settle_kinds(rows, cohort)


def _listed_rows(
    workspace: Workspace, cohort: Cohort, hasher: Hasher, earlier: list[Row]
) -> list[Row]:
    root = workspace.image_root(cohort)
    found = hasher.search(COHORT, root) if cohort.recipe else []
    if not (stored := stored_table(cohort)):
        rows = recipe_rows(str(cohort.recipe), found) if any(map(is_image, found)) else earlier
        if not rows:
            raise BenchError(f"params.yaml: there are no images in {root}. Correct cohort.root.")
        return rows
    table = workspace.locate(stored)
    if earlier and not table.exists():
        say(f"{table} is not here, so its stored rows stand.")
        return earlier
    if not cohort.recipe:
        return as_on_disk(table_rows(table, cohort), root, earlier)
    read_rows = TABLE_RECIPES[cohort.recipe].read_rows
    rows = read_rows(table, found, cohort)
    if any(row.path for row in rows):
        return rows
    # A clone may have the table without the slides.
    return read_rows(table, [row.path for row in earlier if row.path], cohort)


def _settings_files(
    workspace: Workspace, cohort: Cohort, split_files: list[str]
) -> dict[str, str | None]:
    names = [*map(workspace.stored_path, (workspace.params_file, workspace.registry))]
    names += filter(None, (stored_table(cohort), cohort.patients, *split_files))
    files = {name: workspace.locate(name) for name in names}
    earlier = read_json(workspace.sources)["files"] if workspace.sources.exists() else {}
    return {
        name: file_digest(file) if file.is_file() else earlier.get(name)
        for name, file in files.items()
    }
