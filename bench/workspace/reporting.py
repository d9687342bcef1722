"""`bench report`: gathers what is stored, and has the report written."""

from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from bench.board.notes import NO_CANDIDATES
from bench.board.reading import Board
from bench.board.schema import Rows
from bench.board.sweep_reading import read_report
from bench.cohort.recipes import stored_table
from bench.compute.frames import read_frame
from bench.compute.progress import say
from bench.evaluation.results import CURVES, FOCUS
from bench.report.building import PAGE, Wanted, report_files
from bench.report.content import Study, Subject
from bench.report.folder import write_report
from bench.report.public_board import PublicBoard
from bench.spec.errors import BenchError, SettingsError, suggestion
from bench.spec.phrases import first_few
from bench.spec.procedures import PROCEDURES, SELECTOR
from bench.stats.catalogue import checked_metrics, metrics_for
from bench.workspace import pipeline
from bench.workspace.analyses import focus_rows, perturbation_rows
from bench.workspace.auditing import audit_workspace
from bench.workspace.freshness import absent_inputs, changes_since
from bench.workspace.layout import Workspace
from bench.workspace.standings import Standings


class Request(NamedTuple):
    folder: Path
    title: str | None
    metrics: list[str]
    weight: str
    rows: list[str]
    everything: bool
    gallery: bool


def write(workspace: Workspace, request: Request) -> Path:
    """Returns the page."""
    board = Board(workspace.board)
    # A terminal can warn beside old numbers, but these files are passed on without the warning.
    if changes := ", ".join(changes_since(workspace, board.facts)):
        raise BenchError(f"The board is out of date. Changed since: {changes}. Run `dvc repro`.")
    names = [row["name"] for row in board.leaderboard(board.facts["main_metric"], "sample")]
    if not names:
        raise BenchError(NO_CANDIDATES)
    wanted = _wanted(request, names, board.facts)
    _check_folder(workspace, request.folder, board.facts)
    study = _Gathering(workspace).study(board, names, request.title)
    for note in study.notes:
        say(note)
    gallery = _gallery(workspace, study) if request.gallery else None
    write_report(request.folder, report_files(study, wanted, gallery))
    return request.folder / PAGE


def _wanted(request: Request, names: list[str], facts: dict[str, Any]) -> Wanted:
    metrics = checked_metrics(request.metrics, facts["nominal"])
    for name in (name for name in request.rows if name not in names):
        raise SettingsError(
            f'"{name}" is not shown on the board.{suggestion(name, names)} See `bench leaderboard`.'
        )
    metrics, rows = metrics or [facts["main_metric"]], [*PROCEDURES, *request.rows]
    if request.everything:
        metrics, rows = metrics + metrics_for(facts["nominal"]), names
    return Wanted(list(dict.fromkeys(metrics)), request.weight, list(dict.fromkeys(rows)))


def _check_folder(workspace: Workspace, folder: Path, facts: dict[str, Any]) -> None:
    place, root = folder.resolve(), workspace.root.resolve()
    if place.is_relative_to(workspace.report.resolve()):
        return
    if any(place.is_relative_to(each.resolve()) for each in workspace.outputs()):
        raise SettingsError(f"{folder} belongs to the pipeline. Choose another folder with -o.")
    location = facts["sources"]["location"]
    images = workspace.locate(location["root"]).resolve() if location["recipe"] else None
    skipped = images and place.is_relative_to(root) and root.is_relative_to(images)
    if images and place.is_relative_to(images) and not skipped:
        raise SettingsError(
            f"{folder} is among the images, so its files would be listed with the cohort's. "
            "Choose another folder with -o."
        )


def _gallery(workspace: Workspace, study: Study) -> Rows:
    from bench.features.encoded import Images
    from bench.report.gallery import with_pictures, worst_errors

    cohort = workspace.params().cohort
    [selector] = (each for each in study.subjects if each.name == SELECTOR)
    errors = worst_errors(selector.predictions, cohort.classes, cohort.nominal)
    images = Images(workspace.image_root(cohort), workspace.thumbnails)
    return with_pictures(errors, study.tested, images.source)


class _Gathering:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._standings = workspace, Standings(workspace)
        registry = self._registry = self._standings.registry
        # The board does not depend on these stages, so a current board says nothing of them.
        self._stages = {f"sweep@{slug}": each["name"] for slug, each in registry.sweeps.items()} | {
            f"robustness@{slug}": each.name
            for slug, each in registry.candidates.items()
            if "robustness" in each.analyses
        }
        self._old = pipeline.outdated(workspace, list(self._stages)) if self._stages else set()
        self._procedures = read_frame(workspace.procedure_predictions)
        self._members = read_frame(workspace.selections)

    def study(self, board: Board, names: list[str], title: str | None) -> Study:
        workspace, standings = self._workspace, self._standings
        cohort, notes = standings.params.cohort, []
        if old := [f"{s.partition('@')[0]} {n}" for s, n in self._stages.items() if s in self._old]:
            notes.append(f"Left out until `dvc repro` brings them up to date: {first_few(old)}.")
        if absent_inputs(workspace, board.facts):
            notes.append("Some inputs were not found, so the board rests on what was stored.")
        return Study(
            PublicBoard(board, cohort, title),
            list(map(self._subject, names)),
            standings.audited.manifest,
            standings.audited.tested,
            "row" if stored_table(cohort) else "file",
            audit_workspace(workspace),
            [run.results.record for run in standings.runs.values()],
            {
                slug: read_report(workspace.sweeps / slug)
                for slug in self._registry.sweeps
                if self._is_current(f"sweep@{slug}")
            },
            notes,
        )

    def _subject(self, name: str) -> Subject:
        if name in PROCEDURES:
            folder, predictions, learning = name, self._procedures.filter(name=name), None
            members = self._members.filter(procedure=name)["name"].unique()
            slugs = list(map(self._registry.find, members))
        else:
            slugs = [self._registry.find(name)]
            results, folder = self._standings.runs[slugs[0]].results, f"candidates/{slugs[0]}"
            predictions, learning = results.predictions, results.read(CURVES)
        perturbations = self._perturbations(name, slugs, predictions)
        return Subject(name, folder, predictions, learning, perturbations, self._focus(name, slugs))

    def _perturbations(self, name: str, slugs: list[str], predictions: pl.DataFrame) -> Rows:
        if not all(self._is_current(f"robustness@{slug}") for slug in slugs):
            return []
        metrics = [self._standings.params.cohort.main_metric]
        return perturbation_rows(self._workspace, self._standings, name, predictions, metrics)

    def _focus(self, name: str, slugs: list[str]) -> Rows:
        ready = all((self._workspace.predictions / slug / FOCUS).exists() for slug in slugs)
        return focus_rows(self._standings, name) if ready else []

    def _is_current(self, stage: str) -> bool:
        return stage in self._stages and stage not in self._old
