"""Draws the synthetic cohort where params.yaml says, unless it is already there."""

import contextlib
from pathlib import Path

from bench.compute.files import UNFINISHED, read_json, write_json
from bench.compute.formats import DamagedError
from bench.spec.errors import SettingsError
from bench.workspace.methods import METHODS


def ensure_demo(folder: Path, seed: int) -> None:
    marker, wanted = folder / ".synthetic.json", {"seed": seed, "method": METHODS["demo"]}
    with contextlib.suppress(FileNotFoundError, DamagedError):
        if read_json(marker) == wanted:
            return
    if not marker.exists() and any(each.suffix != UNFINISHED for each in folder.glob("*")):
        raise SettingsError(
            f"params.yaml: the demo would replace the files in {folder}. "
            "Point cohort.root at a new folder, or choose another recipe."
        )
    from bench.cohort.demo.drawing import write_cohort

    # The marker stays throughout, or after a kill the folder would pass for the user's own.
    write_json(marker, "unfinished")
    for file in folder.iterdir():
        if file != marker and file.is_file():
            file.unlink()
    write_cohort(folder, seed)
    write_json(marker, wanted)
