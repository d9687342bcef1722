"""The manifest stage."""

from bench.cohort.manifest import build_manifest
from bench.cohort.rows import Row
from bench.compute.files import read_json
from bench.compute.frames import read_frame, write_frame
from bench.compute.progress import say
from bench.spec.params import Cohort
from bench.spec.text import counted
from bench.workspace.layout import Workspace


def run(workspace: Workspace) -> None:
    cohort = Cohort.model_validate(read_json(workspace.stage_settings("manifest"))["cohort"])
    rows = [Row(**row) for row in read_frame(workspace.rows).iter_rows(named=True)]
    manifest = build_manifest(rows, cohort)
    write_frame(workspace.manifest, manifest)
    counts = {
        status: (manifest["status"] == status).sum() for status in manifest["status"].unique()
    }
    parts = [f"{counts[s]:,} {s}" for s in ("hard", "partial", "view", "excluded") if s in counts]
    noun = "synthetic image" if cohort.synthetic else "row"
    say(f"{counted(len(manifest), noun)}: {', '.join(parts)}. Only the hard are scored.")
