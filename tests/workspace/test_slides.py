import shutil

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image

from bench.compute.frames import read_frame
from bench.features.grounds import slide_ground
from bench.features.store import FeatureStore, Places
from bench.images.overlay import draw_map
from bench.images.sources import SLIDE, Source
from bench.spec.errors import BenchError
from tests.slide_support import section, write_pyramid
from tests.support import SHARED, Shell, needs_real_data

BROWN = (130, 80, 40)


def study(folder, *more_rows):
    """Twelve slides. Those of class B have one brown tile, at (448, 224)."""
    lines = ["path,patient,label,mpp"]
    for number in range(12):
        pixels = section(896, 672, (224, 0, 896, 448), number)
        if number % 2:
            pixels[224:448, 448:672] = section(224, 224, (0, 0, 224, 224), number, BROWN)
        write_pyramid(folder / f"{number}.tif", pixels, mpp=0.5)
        lines.append(f"{number}.tif,p{number},{'AB'[number % 2]},")
    (folder / "labels.csv").write_text("\n".join([*lines, *more_rows]))
    (folder / "tiles.yaml").write_text("name: tiles\nencoder: hdab\nview: tiles\nhead: softmax")
    shell = Shell(folder)
    shell.bench("init", ".", "--table", "labels.csv", "--classes", "A,B", "--pool", "none")
    shell.edit("params.yaml", "repeats: 3", "repeats: 1")
    shell.edit("params.yaml", "outer_folds: 5", "outer_folds: 3")
    shell.bench("submit", "tiles.yaml", "--no-run")
    return shell


def test_bad_slides_cost_no_others_and_the_rest_go_from_file_to_map(tmp_path):
    pixels = section(896, 896, (0, 0, 896, 896), 99)
    write_pyramid(tmp_path / "unscaled.tif", pixels)
    write_pyramid(tmp_path / "copy.tif", pixels, mpp=0.5, note="de-identified")
    write_pyramid(tmp_path / "bare.tif", section(448, 448, (0, 0, 0, 0)), mpp=0.5)
    for name in ("broken.svs", "broken.png"):
        (tmp_path / name).write_text(f"{name} is not a slide")
    (tmp_path / "cut").mkdir()
    for x in (0, 224, 448):
        Image.fromarray(pixels[:224, x : x + 224]).save(tmp_path / f"cut/x{x}_y0.png")
    names = "unscaled.tif", "copy.tif", "bare.tif", "cut", "broken.svs", "broken.png"
    shell = study(tmp_path, *(f"{name},{name},A," for name in names))

    error = shell.failed_repro()
    assert "3 problems" in error and "features@hdab-tiles" in error
    assert "unscaled.tif: does not state its µm/px" in error
    assert "broken.svs: cannot be read" in error and "broken.png: cannot be read" in error
    assert len(shell.query("FROM manifest WHERE component = 'copy.tif'")) == 2

    shell.edit("labels.csv", "\nbroken.svs,broken.svs,A,\nbroken.png,broken.png,A,", "")
    shell.edit("labels.csv", "unscaled.tif,A,", "unscaled.tif,A,0.5")
    said = shell.run("dvc", "repro", "features").stderr
    assert "1 image to encode in float32, 15 cached" in said and "no tissue in bare.tif" in said
    store = FeatureStore(tmp_path / "store/features/hdab-tiles")
    assert store.places("unscaled.tif").side == 224

    shell.edit("labels.csv", "unscaled.tif,A,0.5", "unscaled.tif,A,0.25")
    shell.bench("explain", "tiles")
    places = store.places("unscaled.tif")
    assert (places.side, places.corners.max()) == (448, 448)
    maps = tmp_path / "leaderboard/explanations/tiles"
    assert len(list(maps.glob("*.jpg"))) == len(list(maps.glob("classes/*.jpg"))) == 16
    tiles = read_frame(next(maps.glob("tiles/*-3-tif.parquet"))).sort("score_B")
    assert (len(tiles), tiles["x"][-1], tiles["y"][-1]) == (6, 448, 224)
    assert not list((tmp_path / "store/perturbed").rglob("*.safetensors"))
    assert "work on fields" in shell.bench("robustness", "tiles", status=2).stderr
    assert {row["status"] for row in shell.rows("verify")} == {"pass"}


@needs_real_data
def test_the_real_slides_go_from_file_to_map(tmp_path):
    for name, file in zip(("cmu", "tcga"), sorted((SHARED / "slides").glob("*.svs")), strict=True):
        shutil.copy(file, tmp_path / f"{name}.svs")
    shell = study(tmp_path, "cmu.svs,cmu,A,", "tcga.svs,tcga,B,0.25")
    shell.bench("explain", "tiles")
    store = FeatureStore(tmp_path / "store/features/hdab-tiles")
    assert [store.places(f"{name}.svs").side for name in ("cmu", "tcga")] == [224, 448]
    assert len(list(tmp_path.glob("leaderboard/explanations/tiles/*-svs.jpg"))) == 2


@pytest.mark.parametrize("unit", [1, 0.25])
def test_imported_coordinates_land_on_their_tiles(tmp_path, unit):
    file = write_pyramid(tmp_path / "a.tif", section(800, 600, (0, 0, 0, 0)), mpp=0.25)
    corners = np.array([[200, 400], [240, 400], [280, 400], [600, 80]])
    places = Places((corners * unit).astype(int), None, in_microns=unit != 1)
    ground = slide_ground(Source(file, SLIDE), places)
    picture = draw_map(ground, np.array([-900.0, -500, -700, -100]), ("", ""))
    for (x, y), share in zip(corners.tolist(), (0, 0.5, 0.25, 1.0), strict=True):
        colour = np.array(colormaps["viridis"](share)[:3]) * 170 + 243 * 85 / 255
        assert picture.getpixel((808 + x + 35, y + 35)) == pytest.approx(colour, abs=2)
    assert picture.getpixel((808 + 325, 420)) == (243, 243, 243)
    with pytest.raises(BenchError, match="coordinates reach"):
        slide_ground(Source(file, SLIDE), places._replace(corners=corners * 9))
