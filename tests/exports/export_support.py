"""The commands within this process, since each new one would spend seconds importing torch."""

import json
from contextlib import chdir

import numpy as np
from typer.testing import CliRunner

from bench.cli.main import app
from bench.spec.errors import BenchError
from bench.workspace import exporting
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.runs import Run

SMALL = {"repeats: 3": "repeats: 1", "outer_folds: 5": "outer_folds: 2", "2000": "200"}


def attempt(folder, *arguments):
    """With `error` and `status` as `bench` would print and return them."""
    with chdir(folder):
        result = CliRunner().invoke(app, list(map(str, arguments)), env={"COLUMNS": "200"})
    if result.exception and not isinstance(result.exception, BenchError):
        raise AssertionError(result.output) from result.exception
    result.error = str(result.exception or "")
    result.status = getattr(result.exception, "exit_status", 0)
    return result


def call(folder, *arguments):
    result = attempt(folder, *arguments)
    assert not result.status, result.error
    return result


def refusal(folder, *arguments, status):
    result = attempt(folder, *arguments)
    assert result.status == status, result.error
    return result.error


def rows(folder, *arguments):
    return json.loads(call(folder, *arguments, "--format", "json").stdout)


def edit(file, changes):
    text = file.read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    file.write_text(text)


def study(folder, classes, candidates, *options, changes=SMALL):
    """A workspace on `labels.csv`, with `candidates` on its board."""
    table = "--table", "labels.csv", "--classes", classes
    call(folder, "init", ".", *table, "--pool", "none", *options)
    edit(folder / "params.yaml", changes)
    for name, definition in candidates.items():
        (folder / "c.yaml").write_text(json.dumps({"name": name, "head": "softmax"} | definition))
        call(folder, "submit", "--no-run", "c.yaml")
    run_stages(folder)
    return folder


def run_stages(folder):
    registry = Registry.load(Workspace(folder))
    for stage in (
        *(["inventory"], ["manifest"], ["splits"]),
        *(["features", slug] for slug in registry.feature_sets),
        *(["evaluate", slug] for slug in registry.candidates),
        ["board"],
    ):
        call(folder, "stage", *stage)


def chances(predictions):
    return np.array([[v for k, v in row.items() if k.startswith("p_")] for row in predictions])


def assert_saved_equals_fitted(folder, name, target, options=lambda about: (), tolerance=1e-9):
    """`bench predict` on the cohort's own files, against the fitted model on stored features."""
    workspace = Workspace(folder)
    fitted, registry = (
        exporting.export(workspace, name, target, with_features=True),
        Registry.load(workspace),
    )
    about = fitted.description
    found = rows(folder, "predict", target, "labels.csv", "--no-score", *options(about))
    samples = [row["sample"] for row in found]
    expected = fitted.model.combine(
        [
            member.model.output(Run(workspace, registry.find(record.name)).bags(samples))
            for record, member in zip(about.members, fitted.model.members, strict=True)
        ]
    )
    assert len(found) == len((folder / "labels.csv").read_text().splitlines()) - 1
    np.testing.assert_allclose(chances(found), expected.calibrated, atol=tolerance)
    assert [row["predicted"] for row in found] == [about.classes[k] for k in expected.predicted]
    return fitted, found
