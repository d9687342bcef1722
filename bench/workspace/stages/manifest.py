"""The manifest stage."""

from bench.cohort.manifest import build_manifest, scored_samples
from bench.cohort.patients import reconcile
from bench.cohort.rows import Row
from bench.compute.files import read_json
from bench.compute.frames import read_frame, write_frame
from bench.compute.progress import say
from bench.images.sources import FIELD, SLIDE
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.spec.phrases import counted, first_few
from bench.workspace.layout import Workspace


def run(workspace: Workspace) -> None:
    told = read_json(workspace.stage_settings("manifest"))
    cohort = Cohort.model_validate(told["cohort"])
    rows = [Row(**row) for row in read_frame(workspace.rows).iter_rows(named=True)]
    manifest = build_manifest(rows, cohort, told["copies"])
    if cohort.patients:
        manifest = reconcile(manifest, told["patients"])
    if scored_samples(manifest).is_empty():
        reasons = first_few([f'"{each}"' for each in manifest["reason"].unique().sort()])
        raise BenchError(
            f"params.yaml: no sample can be scored, because of {reasons}. Check `cohort`."
        )
    write_frame(workspace.manifest, manifest)
    counts = {
        status: (manifest["status"] == status).sum() for status in manifest["status"].unique()
    }
    parts = [f"{counts[s]:,} {s}" for s in ("hard", "partial", "view", "excluded") if s in counts]
    noun = "synthetic image" if cohort.synthetic else "row"
    say(f"{counted(len(manifest), noun)}: {', '.join(parts)}. Only hard ones are scored.")
    fields = manifest.filter(kind=FIELD)["sample"].to_list()
    if fields and SLIDE in manifest["kind"]:
        say(
            f"Warning: read as fields, perhaps not at the slides' scale: {first_few(fields)}. "
            "Give each its µm/px in the table's `mpp` column."
        )
    scales = manifest.filter(kind=FIELD)["mpp"].drop_nulls().to_numpy()
    if len(scales) and scales.max() > 1.1 * scales.min():
        say(
            f"Warning: the fields range from {scales.min():g} to {scales.max():g} µm/px, and are "
            "read as they are. For one scale, use `view: {name: tiles, mpp: 0.5}`."
        )
    if cohort.caveat:
        say(cohort.caveat)
