import numpy as np
import pytest
from PIL import Image

from bench.images.reading import pixel_digest, read_rgb
from bench.images.tiles import choose_tiles, cut_tile
from bench.spec.errors import BenchError
from bench.spec.view import View

GREYS = np.random.default_rng(0).integers(0, 256, (6, 9), np.uint8)
TILES = View(name="tiles")


def saved(tmp_path, image, name, **options):
    image.save(tmp_path / name, **options)
    return read_rgb(tmp_path / name)


def test_the_same_pixels_have_one_digest_in_any_form(tmp_path):
    grey = Image.fromarray(GREYS)
    turned = Image.Exif()
    turned[0x0112] = 6
    forms = [
        saved(tmp_path, grey, "grey.png"),
        saved(tmp_path, grey.convert("RGBA"), "alpha.png"),
        saved(tmp_path, grey.convert("P"), "palette.png"),
        saved(tmp_path, grey.convert("CMYK"), "print.tif", compression="tiff_lzw"),
        saved(tmp_path, Image.fromarray(GREYS.astype(np.uint16) * 257), "deep.tif"),
        saved(tmp_path, grey.rotate(90, expand=True), "turned.png", exif=turned),
        saved(tmp_path, grey.rotate(90, expand=True), "turned.tif", exif=turned),
    ]
    assert {pixel_digest(form) for form in forms} == {pixel_digest(grey.convert("RGB"))}
    assert pixel_digest(Image.new("RGB", (2, 3))) != pixel_digest(Image.new("RGB", (3, 2)))


def test_transparent_pixels_are_white(tmp_path):
    assert saved(tmp_path, Image.new("RGBA", (2, 2)), "clear.png").getpixel((0, 0)) == (255,) * 3


def test_a_truncated_image_is_refused(tmp_path):
    file = tmp_path / "cut.png"
    Image.fromarray(GREYS).resize((200, 200)).save(file)
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(BenchError, match="cannot be read"):
        read_rgb(file)


def test_tiles_need_a_fifth_of_tissue_and_edges_are_padded_white():
    image = Image.new("RGB", (500, 448), "white")
    image.paste("purple", (0, 0, 224, 45))  # 20.1%
    image.paste("purple", (224, 0, 448, 44))  # 19.6%
    image.paste("black", (0, 224, 224, 448))
    image.paste("purple", (448, 224, 500, 448))  # 23% of the padded tile
    tiling = choose_tiles(image, TILES)
    assert (tiling.corners.tolist(), tiling.little_tissue) == ([[0, 0], [448, 224]], False)
    edge = cut_tile(image, 448, 224, 224)
    assert (edge.getpixel((51, 0)), edge.getpixel((52, 0))) == ((128, 0, 128), (255, 255, 255))


def test_a_bare_field_keeps_its_best_tile_and_is_flagged():
    image = Image.new("RGB", (448, 448), "white")
    image.paste("purple", (300, 10, 310, 20))
    tiling = choose_tiles(image, TILES)
    assert (tiling.corners.tolist(), tiling.little_tissue) == ([[224, 0]], True)


def test_at_most_64_tiles_are_kept_evenly_spaced():
    corners = choose_tiles(Image.new("RGB", (224 * 127, 224), "purple"), TILES).corners
    assert corners[:, 0].tolist() == list(range(0, 224 * 127, 448))
