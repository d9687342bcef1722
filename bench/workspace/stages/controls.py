"""The controls stage: one candidate under an image-level split, and under permuted labels."""

import contextlib
from collections.abc import Iterator

import polars as pl

from bench.compute.files import digest, file_digest, read_json
from bench.compute.formats import DamagedError
from bench.compute.frames import frame_notes, read_frame, write_frame
from bench.compute.progress import say, track
from bench.evaluation.results import PREDICTIONS
from bench.spec.errors import BenchError
from bench.spec.phrases import counted
from bench.spec.protocol import Protocol
from bench.splits.drawing import draw_splits
from bench.splits.folds import Splits
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.runs import Run
from bench.workspace.stages.splits import load_audited

BY_IMAGE, BY_PATIENT, PERMUTED = "by_image.parquet", "by_patient.parquet", "permuted.parquet"


def run(workspace: Workspace, slug: str) -> None:
    from bench.evaluation.controls import Controls

    job, audited = Run(workspace, slug), load_audited(workspace)
    told = read_json(workspace.stage_settings(f"controls/{slug}"))
    protocol, classes = Protocol.model_validate(told["protocol"]), job.told["classes"]
    controls = Controls(
        job.learner, job.bags, audited.manifest, audited.splits, job.told["metric"], protocol.seed
    )

    fixed = audited.splits

    def drawn(samples: pl.DataFrame, seed: int) -> Splits:
        folds = protocol.model_dump(include={"repeats", "outer_folds", "inner_folds"})
        return draw_splits(samples, classes, Protocol(seed=seed, **folds))

    def redrawn(samples: pl.DataFrame, seed: int) -> Splits:
        """Folds that were not drawn from the labels stay as they are."""
        return drawn(samples, seed) if protocol.scheme == "patient" else fixed

    folder, note = workspace.controls / slug, {"inputs": _inputs(job)}
    folder.mkdir(parents=True, exist_ok=True)
    # Against held-out sites or a published test set, a split by image would differ in more ways.
    units = {BY_IMAGE: "sample"} | (
        {} if protocol.scheme == "patient" else {BY_PATIENT: "component"}
    )
    for name, unit in units.items():
        if stored_control(workspace, job, name) is None:
            try:
                splits = drawn(audited.samples.with_columns(component=unit), protocol.seed)
            except BenchError:
                say("Inflation is left out: a class is too rare for these numbers of folds.")
                break
            write_frame(folder / name, controls.under(splits), note)
    table = stored_control(workspace, job, PERMUTED)
    repeats = len(audited.splits.roles)
    wanted = range(
        0 if table is None else table["repeat"].n_unique() // repeats, told["permutations"]
    )
    if wanted:
        say(f"{job.candidate.name}: {counted(len(wanted), 'permutation')} to refit")

    def saved() -> Iterator[int]:
        done = table
        for part in controls.permuted(wanted, redrawn):
            done = part if done is None else done.vstack(part)
            write_frame(folder / PERMUTED, done, note)
            yield from (part["repeat"] // repeats).unique()

    for _ in track(saved(), len(wanted), "Permuting labels"):
        pass


def stored_control(workspace: Workspace, job: Run, name: str) -> pl.DataFrame | None:
    """None unless it follows from the same inputs as the candidate's results."""
    file = workspace.controls / job.slug / name
    with contextlib.suppress(FileNotFoundError, DamagedError):
        if frame_notes(file).get("inputs") == _inputs(job):
            return read_frame(file)
    return None


def _inputs(job: Run) -> str:
    return digest(
        [METHODS["controls"], job.results.record, file_digest(job.results.folder / PREDICTIONS)]
    )
