"""The explain stage: a map and measurements for each scored image, from its held-out models."""

from typing import Any

import numpy as np
import polars as pl

from bench.cohort.kinds import has_slides
from bench.compute.files import read_json
from bench.compute.frames import matrix
from bench.compute.progress import say, track
from bench.compute.threads import threaded_map
from bench.evaluation.explanation import tile_values
from bench.evaluation.results import write_traced
from bench.images.perturbations import DAB_REMOVED
from bench.images.sources import FOLDER
from bench.spec.errors import BenchError, SettingsError
from bench.spec.params import Robustness
from bench.spec.phrases import first_few
from bench.workspace.layout import Workspace
from bench.workspace.maps import SampleMaps
from bench.workspace.runs import Run
from bench.workspace.stages.features import images_of
from bench.workspace.stages.robustness import predict_perturbed
from bench.workspace.stages.splits import load_audited


def run(workspace: Workspace, slug: str) -> None:
    job = Run(workspace, slug)
    (workspace.explanations / slug).mkdir(parents=True, exist_ok=True)
    table = measure(workspace, job, draw=True)
    write_traced(workspace.explained_samples(slug), table, job.results.record)
    if left := sorted(set(job.results.predictions["sample"]) - set(table["sample"])):
        say(f"No map of {first_few(left)}, for want of a slide or of tile coordinates.")


def mappable(job: Run, samples: pl.DataFrame) -> pl.DataFrame:
    """Imported features need both an image and coordinates in it."""
    if not job.candidate.encoder.features:
        return samples
    samples = samples.filter(pl.col("path").is_not_null(), pl.col("kind").ne_missing(FOLDER))
    store = job.stores()[-1]
    placed = samples.filter(
        pl.Series([store.places(each) is not None for each in samples["sample"]], dtype=pl.Boolean)
    )
    if not placed.is_empty():
        return placed
    lack = (
        "the cohort has no slides to draw them on. Give the table a `path` column, or put a "
        "recipe's slides under cohort.root"
        if samples.is_empty()
        else "they have no tile coordinates. Use .h5 files with `coords`"
    )
    raise SettingsError(f'"{job.candidate.name}" has imported features, and {lack}.')


def measure(workspace: Workspace, job: Run, draw: bool) -> pl.DataFrame:
    scored, cohort = load_audited(workspace).tested, workspace.params().cohort
    samples, images, view = mappable(job, scored), images_of(workspace), job.candidate.view
    folder = workspace.explanations / job.slug if draw else None
    against_dab = not (job.candidate.encoder.features or has_slides(scored))
    masks = Robustness(**read_json(workspace.stage_settings(f"explain/{job.slug}"))["settings"])
    bags, store, models = job.bags(samples["sample"].to_list()), job.stores()[-1], job.models
    predictions = job.results.predictions.sort("repeat", "fold", "sample")
    by_sample = predictions.partition_by("sample", as_dict=True)

    def explain(at: int) -> list[dict[str, Any]] | str:
        sample, bag = samples.row(at, named=True), bags[at]
        name, source = sample["sample"], images.source(sample)
        own, places = by_sample[name,], store.places(name)
        folds = own.select("repeat", "fold").rows()
        values = [tile_values(models, fold, bag, not cohort.nominal) for fold in folds]
        maps = SampleMaps(cohort, sample, at, own["predicted"].to_list(), values)
        try:
            if against_dab and places:
                rows = maps.of_field(source, places, int(places.side or view.size), masks, folder)
            else:
                rows = maps.of_slide(source, places, view, folder)
        except SettingsError:
            raise
        except BenchError as error:
            return f"{source.path}: {error}."
        about = {"sample": name, "component": sample["component"], "map": maps.file}
        return [{"repeat": r, **about, **row} for (r, _), row in zip(folds, rows, strict=True)]

    done = list(track(threaded_map(explain, range(len(samples))), len(samples), "Mapping tiles"))
    if problems := [each for each in done if isinstance(each, str)]:
        raise BenchError.listing(problems)
    measured = pl.DataFrame([row for rows in done for row in rows])
    if against_dab:
        measured = measured.join(_changes_without_dab(job, predictions), ["repeat", "sample"])
    return measured.sort("repeat", "sample")


def _changes_without_dab(job: Run, predictions: pl.DataFrame) -> pl.DataFrame:
    without = predict_perturbed(job, DAB_REMOVED)
    shift = matrix(without["probabilities"]) - matrix(predictions["probabilities"])
    return predictions.select(
        "repeat",
        "sample",
        probability_change_without_dab=np.abs(shift).sum(1),
        score_change_without_dab=(without["score"] - predictions["score"]).abs(),
    )
