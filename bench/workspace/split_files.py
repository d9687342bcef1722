"""The published split's files, as inputs of the inventory."""

from typing import Any

from bench.cohort.recipes import stored_table
from bench.cohort.rows import Row
from bench.compute.files import read_json
from bench.compute.progress import say
from bench.spec.errors import SettingsError
from bench.spec.params import Params
from bench.splits.ids import Ids
from bench.splits.split_files import read_splits
from bench.workspace.layout import Workspace


def splits_files(params: Params) -> list[str]:
    if not (asked := params.protocol.splits):
        return []
    if files := asked.files or list(filter(None, [stored_table(params.cohort)])):
        return files
    raise SettingsError("params.yaml: this cohort has no table, so protocol.splits needs `files`.")


def published_splits(workspace: Workspace, params: Params, rows: list[Row]) -> list[dict[str, Any]]:
    """Their content goes to the splits stage, so that a clone needs no files."""
    asked = params.protocol.model_dump()["splits"]
    files, earlier = (
        list(map(workspace.locate, splits_files(params))),
        workspace.stage_settings("splits"),
    )
    if earlier.exists() and not any(file.exists() for file in files):
        told = read_json(earlier)
        # A mistyped path must not fall back on another split.
        before = told["protocol"].get("splits")
        if before and all(before[key] == asked[key] for key in ("files", "column")):
            say("The split's files are not here, so their stored content stands.")
            return told["published"]
    ids = Ids([(row.sample, row.path, row.patient) for row in rows if row.sample])
    headers = [params.cohort.columns.get(name, name) for name in ("sample", "path")]
    patient = params.cohort.columns.get("patient", "patient")
    return [each._asdict() for each in read_splits(files, ids, asked["column"], headers, patient)]
