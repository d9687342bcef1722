"""A first look at a new cohort's images, for `bench init` to choose candidates that will run."""

from pathlib import Path
from typing import Any

from bench.cohort.kinds import has_mpp
from bench.cohort.manifest import reason_to_exclude
from bench.cohort.rows import Row
from bench.compute.progress import say
from bench.compute.threads import threaded_map
from bench.images.slides.opening import stated_mpp
from bench.images.sources import FIELD, FOLDER, SLIDE, kind_of
from bench.spec.params import Cohort
from bench.spec.phrases import first_few
from bench.spec.view import WSI_P2P

# Enough for a first board, where every tile of a cohort would take a CPU days.
STARTER_TILES = 500


def slide_view(rows: list[Row], root: Path, cohort: Cohort) -> dict[str, Any] | None:
    """The view for a starter pool; None for a cohort of fields."""
    files = {root / r.path: r for r in rows if r.path and not reason_to_exclude(r, cohort)}
    kinds = dict(zip(files, threaded_map(kind_of, files), strict=True))
    counted = {None: [SLIDE], True: [SLIDE, FIELD], False: []}[cohort.slides]
    slides = [file for file, kind in kinds.items() if kind in counted and file.exists()]
    if not slides and FOLDER not in kinds.values():
        return None
    unlisted = [file for file in slides if not has_mpp(files[file])]
    stated = threaded_map(stated_mpp, unlisted)
    unknown = [file.name for file, mpp in zip(unlisted, stated, strict=True) if not mpp]
    if slides and len(unknown) == len(slides):
        say(
            f"No slide states its µm/px, so the starter pool uses `view: {WSI_P2P}`, at each "
            "slide's own resolution. If those differ, add an `mpp` column and use `view: tiles`."
        )
        return {"name": WSI_P2P}
    if unknown:
        say(f"Before `dvc repro`, give the table an `mpp` column for {first_few(unknown)}.")
    return {"name": "tiles", "max_tiles": STARTER_TILES, "sampling": "random"}
