"""One reading of an image file, shared by hashing and by every encoder."""

import hashlib
import re
import warnings
from itertools import islice
from pathlib import Path

from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from bench.images.depth import to_8_bits
from bench.spec import limits
from bench.spec.errors import BenchError

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "JPEG2000", "GIF", "PPM")
_SUBFILE_TYPE, _DESCRIPTION = 254, 270  # TIFF tags
_MOST_PAGES_SEARCHED = 16
_CHANNELS = re.compile(r'(?s)^ImageJ=.*?\nchannels=(\d+)|<(?:\w+:)?Pixels [^>]*?SizeC="(\d+)"')
_TOO_LARGE = f"it has over {limits.FIELD_PIXELS:,} pixels, the most for an image that is no slide"

# Our own limit lies between Pillow's warning and its error.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_rgb(path: Path) -> Image.Image:
    """8-bit RGB, upright, on white. Of a file with several pages, the first at full size."""
    try:
        # Given a path, Pillow maps a grey TIFF into memory and scrambles it if it is rotated.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as opened:
            _choose_page(opened)
            _check_size(*opened.size)
            opened.load()
            ImageOps.exif_transpose(opened, in_place=True)
            return _on_white(to_8_bits(opened, path))
    # Pillow's decoders raise many kinds of error on a damaged file.
    except Exception as error:
        raise BenchError(f"cannot be read ({_cause(error, path)})") from error


def pixel_digest(image: Image.Image) -> str:
    """Equal for two files that show the same pixels, whatever their format."""
    pixels = hashlib.sha256(repr(image.size).encode())
    pixels.update(image.tobytes())
    return pixels.hexdigest()


def _choose_page(image: Image.Image) -> None:
    """Some cameras put a preview first. Other programs give each colour a page of its own."""
    if (tags := getattr(image, "tag_v2", None)) is None:
        return
    stated = _CHANNELS.search(str(tags.get(_DESCRIPTION, "")))
    if stated and (channels := int(stated[1] or stated[2])) > 1 and len(image.getbands()) == 1:
        raise ValueError(f"its {channels} channels are on separate pages; save it as RGB")
    pages = islice(ImageSequence.Iterator(image), _MOST_PAGES_SEARCHED)
    # Not every camera marks its preview.
    ranks = [(not tags.get(_SUBFILE_TYPE, 0) & 1, page.width * page.height) for page in pages]
    image.seek(ranks.index(max(ranks)))


def _check_size(width: int, height: int) -> None:
    if width * height > limits.FIELD_PIXELS:
        raise ValueError(_TOO_LARGE)
    if max(width, height) > limits.FIELD_ASPECT * min(width, height):
        raise ValueError(
            f"it is {width:,} × {height:,} pixels, and one side may be at most "
            f"{limits.FIELD_ASPECT:,} times the other"
        )


def _on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        # Dropping the alpha channel would leave black, which reads as tissue.
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _cause(error: Exception, path: Path) -> object:
    if isinstance(error, Image.DecompressionBombError):
        return _TOO_LARGE
    if not isinstance(error, UnidentifiedImageError):
        return error
    with path.open("rb") as file:
        if file.read(2) in (b"II", b"MM"):
            return "a damaged TIFF, or one that is not grey or RGB with 8 or 16 bits"
    return "not an image"
