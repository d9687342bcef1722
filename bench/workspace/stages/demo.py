"""Draws the synthetic cohort where params.yaml says, unless it is already there."""

import shutil
from pathlib import Path

from bench.compute.files import read_json, write_json
from bench.spec.errors import SettingsError
from bench.workspace.methods import METHODS


def ensure_demo(folder: Path, seed: int) -> None:
    marker, wanted = folder / ".synthetic.json", {"seed": seed, "method": METHODS["demo"]}
    if marker.exists() and read_json(marker) == wanted:
        return
    if not marker.exists() and any(folder.glob("*")):
        raise SettingsError(
            f"params.yaml: the demo would replace the files in {folder}. "
            "Point cohort.root at a new folder, or choose another recipe."
        )
    from bench.cohort.demo.drawing import write_cohort

    shutil.rmtree(folder, ignore_errors=True)
    write_json(marker, "unfinished")
    write_cohort(folder, seed)
    write_json(marker, wanted)
