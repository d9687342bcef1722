"""Peak memory of `dvc repro` and `bench explain` on a generated slide, and on a PNG of its size."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import run

SIDE = 40_000
PATCH = 2_000
# In a process of its own, so that the peak is that of one command and its children.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
# A tiny network: the whole path runs, torch included, and the time goes on the slide.
CANDIDATE = "name: tiles\nencoder: timm:test_resnet.r160_in1k\nview: tiles\nhead: softmax\n"


def slides() -> Iterator[str]:
    for title, name in (("pyramidal TIFF", "large.tif"), ("PNG", "large.png")):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            # A child starts out counting its parent's memory, so this one must stay small.
            subprocess.run([sys.executable, "-m", __name__, folder / name], check=True)
            (folder / "tiles.yaml").write_text(CANDIDATE)
            options = "--table", "labels.csv", "--classes", "A,B", "--pool", "none"
            run(folder, "bench", "init", ".", *options)
            run(folder, "bench", "submit", "tiles.yaml", "--no-run")
            peaks = [
                int(run(folder, sys.executable, "-c", PEAK, *command)) / 2**20
                for command in (("dvc", "repro"), ("bench", "explain", "tiles"))
            ]
            task = f"{SIDE:,}×{SIDE:,} {title}, {_most_tiles(folder):,} tiles"
            yield f"| {task} | {peaks[0]:.2f} GB | {peaks[1]:.2f} GB |"


def _most_tiles(folder: Path) -> int:
    code = (
        "import polars; print(polars.read_parquet('store/features/*/index.parquet')['tiles'].max())"
    )
    return int(run(folder, sys.executable, "-c", code))


def _write_cohort(large: Path) -> None:
    """One large slide, half of it tissue, and enough small ones to be split."""
    import numpy as np
    import pyvips

    random = np.random.default_rng(0)

    def tissue(side: int) -> pyvips.Image:
        cells = random.normal((190, 120, 180), 25, (side // 8, side // 8, 3)).clip(0, 255)
        image = pyvips.Image.new_from_array(cells.astype(np.uint8), interpretation="srgb")
        return image.zoom(8, 8).copy_memory()

    slide = tissue(PATCH).replicate(SIDE // PATCH * 4 // 5, SIDE // PATCH * 5 // 8)
    slide = slide.gravity("centre", SIDE, SIDE, background=[244, 244, 244])
    if large.suffix == ".png":
        slide.pngsave(large, compression=1)
    else:
        slide.tiffsave(large, tile=True, pyramid=True, compression="jpeg", bigtiff=True)
    lines = ["path,patient,label,mpp", f"{large.name},large,A,0.5"]
    for number in range(20):
        tissue(448).tiffsave(large.parent / f"{number}.tif", tile=True)
        lines.append(f"{number}.tif,p{number},{'AB'[number % 2]},0.5")
    (large.parent / "labels.csv").write_text("\n".join(lines))


if __name__ == "__main__":
    _write_cohort(Path(sys.argv[1]))
