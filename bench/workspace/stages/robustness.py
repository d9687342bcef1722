"""The robustness stage: each perturbed image, scored by the fold models that never saw it."""

from functools import partial

import polars as pl

from bench.evaluation.results import write_traced
from bench.images.perturbations import PERTURBATIONS
from bench.workspace.layout import Workspace
from bench.workspace.runs import Run


def run(workspace: Workspace, slug: str) -> None:
    job = Run(workspace, slug)
    write_traced(workspace.robustness_file(slug), predict_all(job), job.results.record)


def predict_all(job: Run) -> pl.DataFrame:
    return pl.concat(predict_perturbed(job, name) for name in PERTURBATIONS)


def predict_perturbed(job: Run, perturbation: str) -> pl.DataFrame:
    places = job.results.predictions.select("repeat", "fold", "sample", "patient", "label")
    table = job.models.predict(places, partial(job.bags, perturbation=perturbation))
    return table.with_columns(perturbation=pl.lit(perturbation))
