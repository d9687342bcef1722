"""Generated slides that are all tissue, as pyramidal TIFFs or as folders of JPEG tiles."""

import math
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

TILE, PATCH_TILES = 224, 8


def write_slides(folder: Path, form: str, tiles: int, count: int) -> list[Path]:
    """Copies of one slide, each with a hash of its own. `tiles` is a multiple of 64."""
    folder.mkdir()
    paths = [folder / f"{number}{'.tif' * (form == 'TIFF')}" for number in range(count)]
    cells = np.random.default_rng(0).normal((190, 120, 180), 25, (600, 600, 3)).clip(0, 255)
    patch = Image.fromarray(cells.astype(np.uint8)).resize((TILE * PATCH_TILES,) * 2)
    (_write_tiffs if form == "TIFF" else _write_folders)(paths, patch, tiles)
    return paths


def _write_tiffs(paths: list[Path], patch: Image.Image, tiles: int) -> None:
    import pyvips

    repeats = math.isqrt(tiles) // PATCH_TILES
    image = pyvips.Image.new_from_array(np.asarray(patch), interpretation="srgb")
    layout = {"tile": True, "tile_width": 256, "tile_height": 256, "pyramid": True}
    image.replicate(repeats, repeats).tiffsave(paths[0], compression="jpeg", Q=80, **layout)
    for path in paths[1:]:
        shutil.copy(paths[0], path)
        with path.open("ab") as file:
            file.write(path.name.encode())


def _write_folders(paths: list[Path], patch: Image.Image, tiles: int) -> None:
    originals = [paths[0].parent / f"{number}.jpg" for number in range(PATCH_TILES**2)]
    for number, file in enumerate(originals):
        left, top = (TILE * each for each in divmod(number, PATCH_TILES))
        patch.crop((left, top, left + TILE, top + TILE)).save(file, quality=80)
    for path in paths:
        path.mkdir()
        for number in range(tiles):
            os.link(originals[number % len(originals)], path / f"{path.name}-{number:04}.jpg")
