"""The explain stage: a map and measurements for each scored image, from its held-out models."""

import re
from typing import Any

import numpy as np
import polars as pl

from bench.compute.files import file_digest, read_json
from bench.compute.frames import matrix
from bench.compute.progress import track
from bench.compute.threads import threaded_map
from bench.evaluation.explanation import overlap, tile_values
from bench.evaluation.results import write_traced
from bench.images.overlay import draw_tile_map
from bench.images.perturbations import DAB_REMOVED
from bench.images.reading import read_rgb
from bench.images.stains import Stains
from bench.spec.errors import BenchError
from bench.spec.params import Robustness
from bench.workspace.layout import Workspace
from bench.workspace.runs import Run
from bench.workspace.stages.robustness import predict_perturbed
from bench.workspace.stages.splits import load_audited


def run(workspace: Workspace, slug: str) -> None:
    job = Run(workspace, slug)
    (workspace.explanations / slug).mkdir(parents=True, exist_ok=True)
    table = measure(workspace, job, draw=True)
    write_traced(workspace.explained_samples(slug), table, job.results.record)


def measure(workspace: Workspace, job: Run, draw: bool) -> pl.DataFrame:
    slug, samples = job.slug, load_audited(workspace).samples
    cohort, folder = workspace.params().cohort, workspace.explanations / slug
    masks = Robustness(**read_json(workspace.stage_settings(f"explain/{slug}"))["settings"])
    ids, size = samples["sample"].to_list(), job.candidate.view.size
    bags, corners, models = job.bags(ids), job.stores()[-1].corners(ids), job.models
    predictions = job.results.predictions.sort("repeat", "fold", "sample")
    by_sample = predictions.partition_by("sample", as_dict=True)
    what = "attention" if job.candidate.pooling.learned else "each tile's own prediction"

    def explain(at: int) -> list[dict[str, Any]]:
        sample, own = samples.row(at, named=True), by_sample[ids[at],]
        path = workspace.image_root(cohort) / sample["path"]
        if not path.is_file() or file_digest(path) != sample["sha256"]:
            raise BenchError(f"{path} is missing or has changed, and a map needs it. Restore it.")
        stains, folds = Stains(read_rgb(path), masks), own.select("repeat", "fold").rows()
        values = [tile_values(models, fold, bags[at], not cohort.nominal) for fold in folds]
        file = f"{at:04}-{re.sub(r'[^A-Za-z0-9_+-]+', '-', ids[at])[-100:]}.jpg"
        if draw:
            called = ", ".join(cohort.classes[k] for k in own["predicted"])
            caption = f"{cohort.classes[sample['label']]}, predicted {called}. Yellow: {what}."
            caption = f"Synthetic. {caption}" if cohort.synthetic else caption
            mean = np.mean([each.shown for each in values], axis=0)
            picture = draw_tile_map(stains.image, corners[at], size, mean, stains.dab_mask, caption)
            picture.save(folder / file, quality=90)
        return [
            {"repeat": repeat, "sample": ids[at], "component": sample["component"], "map": file}
            | {"attention": each.attention.tolist(), "corners": corners[at].tolist()}
            | overlap(each, corners[at], size, stains.dab_mask)
            for (repeat, _), each in zip(folds, values, strict=True)
        ]

    explained = track(threaded_map(explain, range(len(ids))), len(ids), "Measuring attention")
    measured = pl.DataFrame([row for rows in explained for row in rows])
    without = predict_perturbed(job, DAB_REMOVED)
    shift = matrix(without["probabilities"]) - matrix(predictions["probabilities"])
    changes = predictions.select(
        "repeat",
        "sample",
        probability_change_without_dab=np.abs(shift).sum(1),
        score_change_without_dab=(without["score"] - predictions["score"]).abs(),
    )
    return measured.join(changes, ["repeat", "sample"]).sort("repeat", "sample")
