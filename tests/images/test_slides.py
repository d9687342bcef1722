import shutil
import sys
import weakref

import numpy as np
import pytest
import tifffile
from PIL import Image

from bench.features.crops import End, stream_crops
from bench.features.grounds import grid_step
from bench.images import sources
from bench.images.slides.flat import FlatSlide
from bench.images.slides.opening import slide_pixel_digest
from bench.images.sources import FIELD, FOLDER, SLIDE, Source, content_digest, kind_of
from bench.images.views import view_parts
from bench.spec.errors import BenchError, SettingsError
from bench.spec.settings_file import check_settings
from bench.spec.view import View
from bench.workspace.seen_files import stamp
from tests.slide_support import section, write_pyramid
from tests.support import SHARED, needs_real_data, noise_image


@pytest.fixture(autouse=True)
def small_pngs_are_slides(monkeypatch):
    monkeypatch.setattr(sources, "MOST_FIELD_PIXELS", 100_000)


def cut(path, mpp=None, kind=SLIDE, **options):
    parts = view_parts(Source(path, kind, mpp), View(**{"name": "tiles"} | options))
    return parts.tiling, [np.asarray(each()) for each in parts.cutters]


def png(path, pixels):
    Image.fromarray(pixels).save(path, compress_level=1)
    return path


@pytest.mark.parametrize(
    ("name", "background"), [("a.tif", 205), ("a.tif", 14), ("a [1].png", 255), ("a.png", 0)]
)
def test_tiles_are_the_tissues_own_pixels_on_any_background(tmp_path, name, background):
    pixels = section(3400, 2600, (448, 896, 3400, 2240), background=background)
    file = (write_pyramid if name.endswith("tif") else png)(tmp_path / name, pixels)
    tiling, tiles = cut(file, 0.5)
    # The last column is 40 pixels wide, which is under a fifth of a tile.
    expected = [[x, y] for y in range(896, 2240, 224) for x in range(448, 3360, 224)]
    assert (tiling.corners.tolist(), tiling.side, len(tiles)) == (expected, 224, 78)
    for (x, y), tile in zip(expected, tiles, strict=True):
        assert np.array_equal(tile, pixels[y : y + 224, x : x + 224])


@pytest.mark.parametrize(("mpp", "side", "level"), [(0.5, 448, 0), (0.9, 806, 0), (1, 896, 1)])
def test_the_coarsest_level_that_is_fine_enough_is_read(tmp_path, mpp, side, level):
    colours = (200, 60, 160), (90, 60, 200)
    levels = [np.full((n, n, 3), c, np.uint8) for n, c in zip((1793, 448), colours, strict=True)]
    file = write_pyramid(tmp_path / "a.tif", *levels, mpp=0.25)
    parts = view_parts(Source(file, SLIDE), View(name="tiles", mpp=mpp))
    tile = next(iter(parts.cutters))()
    assert (parts.tiling.side, tile.size) == (side, (224, 224))
    assert tile.getpixel((99, 99)) == colours[level]


@pytest.mark.parametrize("mpp", [0.25, 0.11])
def test_a_png_and_a_pyramid_give_pillows_downscaled_tiles(tmp_path, mpp):
    pixels = section(2100, 1500, (0, 0, 2100, 1500))
    padded = Image.fromarray(np.pad(pixels, ((0, 999), (0, 999), (0, 0)), constant_values=255))
    for file in (png(tmp_path / "a.png", pixels), write_pyramid(tmp_path / "a.tif", pixels, mpp=1)):
        tiling, tiles = cut(file, mpp)  # the table overrides the file
        side = round(112 / mpp)
        assert tiling.side == side and len(tiles) >= 4
        for (x, y), tile in zip(tiling.corners.tolist(), tiles, strict=True):
            plain = padded.crop((x, y, x + side, y + side)).resize((224, 224), Image.LANCZOS)
            assert np.abs(tile - np.asarray(plain, float)).mean() < 0.6


def test_a_scale_is_never_guessed(tmp_path):
    pixels = section(500, 500, (0, 0, 500, 500))
    Image.fromarray(pixels).save(tmp_path / "a.png", dpi=(50800, 50800))
    for file in (tmp_path / "a.png", write_pyramid(tmp_path / "a.tif", pixels)):
        with pytest.raises(BenchError, match="`mpp` column"):
            cut(file)
        assert len(cut(file, size=250, name="wsi-p2p")[1]) == 4
        assert cut(file, name="whole")[1][0].shape == pixels.shape
        for mistaken in (20, 0.00025):
            with pytest.raises(BenchError, match="too far from"):
                cut(file, mistaken)


def test_the_studys_sampling(tmp_path):
    pixels = section(5120, 4096, (0, 0, 5120, 3072), background=0)
    pixels[:512, 128:] = 0  # a quarter of one tile is tissue, and its mean is 38
    pixels[512:1024, 64:] = 0  # here the mean is 19
    file = png(tmp_path / "a.png", pixels)
    means = pixels.reshape(8, 512, 10, 512, 3).mean((1, 3, 4))
    bright = (np.argwhere(means >= 25)[:, ::-1] * 512).tolist()
    assert cut(file, name="wsi-p2p", min_tissue=0)[0].corners.tolist() == bright
    tiling, tiles = cut(file, name="wsi-p2p", max_tiles=5)
    assert View(name="wsi-p2p").max_tiles == 50 and tiling.side == 512
    # Written out, so that a new NumPy cannot change them unnoticed.
    assert (tiling.corners // 512).tolist() == [[0, 2], [1, 2], [8, 4], [3, 5], [9, 5]]
    assert (cut(file, name="wsi-p2p", max_tiles=5, seed=1)[0].corners != tiling.corners).any()
    for (x, y), tile in zip(tiling.corners.tolist(), tiles, strict=True):
        plain = Image.fromarray(pixels[y : y + 512, x : x + 512]).resize((256, 256), Image.LANCZOS)
        assert np.array_equal(tile, plain)


@pytest.mark.parametrize("grey", [0, 243])
def test_a_bare_slide_keeps_its_best_tile_and_is_flagged(tmp_path, grey):
    pixels = section(900, 900, (500, 250, 530, 280), background=grey)
    tiling, _ = cut(png(tmp_path / "a.png", pixels), 0.5)
    assert (tiling.corners.tolist(), tiling.little_tissue) == ([[448, 224]], True)


def test_transparent_deep_and_grey_slides_are_read_as_fields_are(tmp_path):
    pixels = section(448, 448, (0, 0, 448, 448))
    clear = np.dstack([pixels, np.full((448, 448), 255, np.uint8)])
    clear[:, 100:] = 0
    tifffile.imwrite(tmp_path / "deep.tif", pixels.astype(np.uint16) * 257, photometric="rgb")
    assert np.array_equal(cut(tmp_path / "deep.tif", 0.5)[1][0], pixels[:224, :224])
    assert len(cut(png(tmp_path / "grey.png", pixels[..., 1]), 0.5)[1]) == 4
    for file in (png(tmp_path / "a.png", clear), write_pyramid(tmp_path / "a.tif", clear)):
        first, _ = cut(file, 0.5)[1]
        assert (first[:, 100:] == 255).all() and (first[:, :100] == pixels[:224, :100]).all()


def test_a_pngs_thumbnail_is_made_once_until_the_file_changes(tmp_path, monkeypatch):
    passes, original = [], FlatSlide.thumbnail
    monkeypatch.setattr(FlatSlide, "thumbnail", lambda self: passes.append(1) or original(self))
    source = Source(tmp_path / "a.png", SLIDE, 0.5, tmp_path / "kept")
    for width, count in ((224, 1), (448, 2)):
        png(source.path, section(500, 500, (0, 0, width, 224)))
        assert [view_parts(source, View(name="tiles")).number for _ in "ab"] == [count] * 2
        assert len(passes) == count


def test_tiles_stream_and_a_slide_that_breaks_midway_costs_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    pixels = section(1024, 1024, (0, 0, 1024, 1024))
    good = write_pyramid(tmp_path / "good.tif", pixels, pixels[::2, ::2])
    broken = shutil.copy(good, tmp_path / "broken.tif")
    with tifffile.TiffFile(good) as tiff, broken.open("r+b") as file:
        file.seek(tiff.pages[0].dataoffsets[-1])
        file.write(bytes(100))
    monkeypatch.setattr("bench.images.slides.base.THUMBNAIL_PIXELS", 512**2)
    short = png(tmp_path / "short.png", pixels)
    short.write_bytes(short.read_bytes()[:-9000])
    alive, most, ends = weakref.WeakValueDictionary(), 0, []

    def work(tile):
        array = np.array(tile)
        alive[id(array)] = array
        return array

    slides = [Source(file, SLIDE, 0.5) for file in (broken, short, good)]
    for item in stream_crops(slides, View(name="tiles", size=32), work):
        most = max(most, len(alive))
        ends += [item] if isinstance(item, End) else []
    assert [isinstance(end.outcome, BenchError) for end in ends] == [True, True, False]
    assert 0 < ends[0].crops < ends[2].crops == 1024 and most < 40


def test_a_folder_is_a_bag_as_it_is(tmp_path):
    for x, y in ((0, 0), (256, 0), (1024, 512)):
        Image.new("RGB", (40, 40), "white").save(tmp_path / f"s1_x{x}_y{y}.png")
    (tmp_path / "notes.txt").write_text("not a tile")
    tiling, tiles = cut(tmp_path, kind=FOLDER)
    assert (tiling.corners.tolist(), len(tiles)) == ([[0, 0], [1024, 512], [256, 0]], 3)
    before = content_digest(tmp_path), stamp(str(tmp_path))
    noise_image(tmp_path / "more" / "3_4.png", 0)
    assert cut(tmp_path, kind=FOLDER)[0].corners is None
    assert before[0] != content_digest(tmp_path) and before[1] != stamp(str(tmp_path))
    with pytest.raises(BenchError, match="view: tiles"):
        cut(tmp_path, kind=FOLDER, name="whole")


@pytest.mark.parametrize(
    ("name", "data"), [("a.1.mrxs", "a.1/Data0000.dat"), ("a.vms", "a 0.jpg"), ("a.dcm", "b.dcm")]
)
def test_a_slides_data_files_are_hashed_with_it(tmp_path, name, data):
    (tmp_path / name).write_text("[Virtual Microscope Specimen]\r\nImageFile(0,1)=a 0.jpg\r\n")
    (tmp_path / data).parent.mkdir(exist_ok=True)
    seen = []
    for content in ("one", "other"):
        (tmp_path / data).write_text(content)
        seen += [content_digest(tmp_path / name), str(stamp(str(tmp_path / name)))]
    assert len(set(seen)) == 4


def test_kinds_and_copies_with_other_metadata(tmp_path):
    pixels = section(300, 300, (0, 0, 200, 200))
    first, copy = (write_pyramid(tmp_path / f"{n}.tif", pixels, note=n) for n in ("a", "b"))
    other = write_pyramid(tmp_path / "c.tif", pixels[::-1])
    assert content_digest(first) != content_digest(copy)
    assert slide_pixel_digest(first) == slide_pixel_digest(copy) != slide_pixel_digest(other)
    tifffile.imwrite(tmp_path / "stripes.tif", pixels)
    tifffile.imwrite(tmp_path / "big.tif", pixels.repeat(2, 0), bigtiff=True)
    files = first, tmp_path / "stripes.tif", tmp_path / "big.tif", tmp_path
    assert list(map(kind_of, files)) == [SLIDE, FIELD, SLIDE, FOLDER]


def test_a_field_is_rescaled_only_when_asked(tmp_path):
    file = png(tmp_path / "a.png", section(448, 448, (0, 0, 448, 448)))
    assert cut(file, 0.25, FIELD)[0].side == 224
    assert view_parts(Source(file, FIELD, 0.25), View(name="tiles", mpp=0.5)).tiling.side == 448


@pytest.mark.parametrize(("module", "write"), [("openslide", write_pyramid), ("pyvips", png)])
def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch, module, write):
    file = write(tmp_path / ("a.png" if write is png else "a.tif"), section(400, 400, (0, 0, 9, 9)))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SettingsError, match=r'pip install ".\[slides\]"'):
        list(stream_crops([Source(file, SLIDE, 0.5)], View(name="tiles"), np.asarray))


def test_a_view_survives_being_written_out_and_explains_its_errors():
    study = check_settings("WSI-P2P", View, "file")
    assert View(**study.written_out()) == study and study.name == "tiles"
    for given, message in (("wsi-p2", "wsi-p2p"), ({"name": "tiles", "mpp": "20x"}, "native")):
        with pytest.raises(SettingsError, match=message):
            check_settings(given, View, "file")


def test_the_grid_step_ignores_offsets_between_pieces_of_tissue():
    piece = np.array([(x, y) for x in range(0, 768, 256) for y in range(0, 768, 256)])
    assert grid_step(np.vstack([piece, piece + np.array([16, 2064])])) == 256
    assert grid_step(piece[:1]) == 0


@needs_real_data
def test_a_real_slide_gives_openslides_own_pixels():
    import openslide

    file = SHARED / "slides" / "cmu-1-small-region.svs"
    tiling, tiles = cut(file)
    assert 50 < len(tiles) < 70  # of 140
    plain = openslide.OpenSlide(file).read_region(tiling.corners[9].tolist(), 0, (224, 224))
    assert np.array_equal(tiles[9], plain.convert("RGB"))
