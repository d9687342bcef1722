"""Files are written by OpenCV and tifffile where they can, so that Pillow does not check itself."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from bench.images.reading import read_rgb
from bench.images.sources import FOLDER, Source, data_files, find_files, kind_of
from bench.images.views import view_parts
from bench.spec.errors import BenchError
from bench.spec.view import View
from bench.splits.image_copies import find_identical, find_similar


def field(seed):
    """Blotches of 200 stain-like colours, so that a palette can hold them."""
    random = np.random.default_rng(seed)
    relief = cv2.resize(random.random((12, 15)), (150, 120), interpolation=cv2.INTER_CUBIC)
    shades = np.linspace((90, 20, 110), (215, 170, 210), 200).astype(np.uint8)
    places = (199 * relief.clip(0, 1)).astype(np.uint8)
    return shades, places


SHADES, PLACES = field(0)
RGB = SHADES[PLACES]
GREY = RGB[..., 1]
AS_GREY = np.dstack([GREY] * 3)
ALPHA = np.full(GREY.shape, 255, np.uint8)
ALPHA[:10, :10], ALPHA[:10, 10:20] = 0, 51
ON_WHITE = np.rint(RGB * (ALPHA[..., None] / 255) + 255 - ALPHA[..., None]).astype(np.uint8)
LZW = (cv2.IMWRITE_TIFF_COMPRESSION, 5)
# How the stored rows and columns lie, for each value of the orientation tag.
STORED = {
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.swapaxes(0, 1),
    6: np.rot90(RGB),
    7: RGB[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(RGB, -1),
}


def deep(pixels, bits=16):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint16)


def opencv(pixels, *options):
    ordered = pixels if pixels.ndim == 2 else np.dstack([pixels[..., 2::-1], pixels[..., 3:]])
    return lambda path: path.write_bytes(cv2.imencode(path.suffix.lower(), ordered, options)[1])


def tiff(*pages, **options):
    def write(path):
        with tifffile.TiffWriter(path, byteorder=options.get("order")) as file:
            for at, page in enumerate(pages):
                own = {key: value for key, value in options.items() if key != "order"}
                file.write(page, **own | ({"subfiletype": 0} if at else {}))

    return write


def pillow(pixels, turn=None, **options):
    exif = Image.Exif()
    exif.update({274: turn} if turn else {})
    return lambda path: Image.fromarray(pixels).save(path, exif=exif, **options)


def palette(path):
    image = Image.fromarray(PLACES)
    image.putpalette(SHADES.tobytes())
    image.save(path)


def tag(number, value):
    return {"extratags": [(number, "H", 1, value)]}


COLOUR_MAP = np.pad(deep(SHADES).T, ((0, 0), (0, 56)))
FORMS = {
    "a b, c+é.PNG": (opencv(RGB), RGB),
    "plain.BMP": (opencv(RGB), RGB),
    "lossless.webp": (opencv(RGB, cv2.IMWRITE_WEBP_QUALITY, 101), RGB),
    "lzw.TIF": (opencv(RGB, *LZW), RGB),
    "alpha.png": (opencv(np.dstack([RGB, ALPHA])), ON_WHITE),
    "alpha.tif": (tiff(np.dstack([RGB, ALPHA]), extrasamples=["unassalpha"]), ON_WHITE),
    "spare channel.tif": (tiff(np.dstack([RGB, 0 * ALPHA]), extrasamples=["unspecified"]), RGB),
    "palette.png": (palette, RGB),
    "palette.tif": (tiff(PLACES, colormap=COLOUR_MAP), RGB),
    "grey.png": (opencv(GREY), AS_GREY),
    "white is 0.tif": (tiff(255 - GREY, photometric="miniswhite"), AS_GREY),
    "cmyk.tif": (tiff(np.dstack([255 - RGB, 0 * GREY]), photometric="separated"), RGB),
    "planes.tif": (tiff(RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), RGB),
    "16 bits.png": (opencv(deep(RGB)), RGB),
    "16 bits, lzw.tif": (opencv(deep(RGB), *LZW), RGB),
    "16 bits, alpha.png": (opencv(deep(np.dstack([RGB, ALPHA]))), ON_WHITE),
    "16 bits, grey.png": (opencv(deep(GREY)), AS_GREY),
    "16 bits, 0 is clear.png": (
        pillow(deep(np.where(ALPHA, GREY, 0)), transparency=0),
        np.where(ALPHA[..., None], AS_GREY, 255),
    ),
    "16 bits, big-endian.tif": (tiff(deep(GREY), order=">"), AS_GREY),
    "16 bits, white is 0.tif": (tiff(deep(255 - GREY), photometric="miniswhite"), AS_GREY),
    "16 bits, dim.tif": (tiff(deep(RGB // 4)), RGB // 4),
    "12 of 16 bits.png": (opencv(deep(RGB, 12)), RGB),
    "12 of 16 bits.tif": (opencv(deep(RGB, 12), *LZW), RGB),
    "12 of 16 bits, alpha.png": (opencv(deep(np.dstack([RGB, ALPHA]), 12)), ON_WHITE),
    "12 of 16 bits, grey.tif": (tiff(deep(GREY, 12)), AS_GREY),
    "12 of 16 bits, turned.tif": (tiff(deep(STORED[6], 12), **tag(274, 6)), RGB),
    "14 bits, stated.tif": (tiff(deep(RGB, 14), **tag(281, 16383)), RGB),
    "8 of 16 bits.tif": (tiff(deep(RGB, 8)), RGB),
    "pages.tiff": (tiff(RGB, 255 - RGB), RGB),
    "preview first.tif": (tiff(RGB[::4, ::4], RGB, subfiletype=1), RGB),
    "unmarked preview first.tif": (tiff(RGB[::4, ::4], RGB), RGB),
    "preview last.tif": (tiff(RGB, RGB[::4, ::4, 0]), RGB),
    "turned.png": (pillow(STORED[8], 8), RGB),
    **{f"turned {n}.tif": (tiff(each, **tag(274, n)), RGB) for n, each in STORED.items()},
    "turned.JPG": (pillow(STORED[6], 6, quality=100, subsampling=0), RGB),
    "cmyk.jpeg": (lambda path: Image.fromarray(RGB).convert("CMYK").save(path, quality=100), RGB),
}
LITTER = ["._a.png", ".DS_Store", "Thumbs.db", "__MACOSX/a.png", "@eaDir/a.png/THUMB_M.jpg"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for name, (write, _) in FORMS.items():
        write(folder / name)
    for name in LITTER:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"\0\5\26\7")
    return folder


def shown(path, view):
    parts = view_parts(Source(path, kind_of(path)), View.model_validate(view))
    return [np.asarray(cut()) for cut in parts.cutters]


def assert_shows(name, found, expected):
    tolerance = 4 if name.lower().endswith(("jpg", "jpeg")) else 0
    np.testing.assert_allclose(np.array(found, int), expected, atol=tolerance, rtol=0, err_msg=name)


@pytest.mark.parametrize("name", FORMS)
def test_the_whole_view_and_the_tiles_show_the_right_pixels(folder, name):
    padded = np.full((224, 224, 3), 255)
    padded[:120, :150] = expected = FORMS[name][1]
    grid = [padded[y : y + 64, x : x + 64] for y in (0, 64) for x in (0, 64, 128)]
    assert_shows(name, shown(folder / name, "whole"), [expected])
    assert_shows(name, shown(folder / name, {"name": "tiles", "size": 64, "min_tissue": 0}), grid)
    assert_shows(name, shown(folder / name, "tiles"), [padded])  # smaller than one tile


def test_a_folder_of_tiles_takes_every_form_and_no_litter(folder):
    assert kind_of(folder) == FOLDER and find_files(folder) == sorted(FORMS)
    for name, tile in zip(sorted(FORMS), shown(folder, "tiles"), strict=True):
        assert_shows(name, tile, FORMS[name][1])


def test_litter_is_no_level_of_a_slide(tmp_path):
    for name in ("a.dcm", "._a.dcm"):
        (tmp_path / name).touch()
    assert data_files(tmp_path / "a.dcm") == [tmp_path / "a.dcm"]


def test_every_form_is_found_to_be_a_copy_and_another_field_is_not(folder, tmp_path):
    shades, places = field(1)
    opencv(shades[places])(tmp_path / "other.png")
    paths = [*(folder / name for name in FORMS), tmp_path / "other.png"]
    groups, unreadable = find_identical(paths)
    exact = [at for at, name in enumerate(FORMS) if FORMS[name][1] is RGB][:-2]
    assert (groups[0], unreadable) == (exact, [])
    _, joined = find_similar(paths, (), None)
    assert set(joined) == set(range(len(FORMS))) and len(set(joined.values())) == 1


@pytest.mark.parametrize(
    ("options", "pixels", "cause"),
    [
        ({"imagej": True, "metadata": {"axes": "CYX"}}, RGB.transpose(2, 0, 1), "3 channels"),
        (
            {"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}},
            RGB.transpose(2, 0, 1),
            "3 channels",
        ),
        (
            {"photometric": "rgb", "planarconfig": "separate"},
            deep(RGB, 12).transpose(2, 0, 1),
            "few of its 16",
        ),
        ({"photometric": "rgb"}, RGB.astype(np.float32), "not grey or RGB with 8 or 16 bits"),
        ({}, GREY.astype(np.float32), "no fixed white"),
    ],
)
def test_pixels_whose_colours_are_unknown_are_refused(tmp_path, options, pixels, cause):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    with pytest.raises(BenchError, match=cause):
        read_rgb(tmp_path / "a.tif")
