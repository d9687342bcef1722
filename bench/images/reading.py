"""One reading of an image file, shared by hashing and by every encoder."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from bench.spec.errors import BenchError


def read_rgb(path: Path) -> Image.Image:
    """8-bit RGB, upright, on white. Of a file with several pages, the first."""
    try:
        # Given a path, Pillow maps a grey TIFF into memory and scrambles it if it is rotated.
        with path.open("rb") as file, Image.open(file) as opened:
            opened.load()
            ImageOps.exif_transpose(opened, in_place=True)
            return _to_rgb(opened)
    # Pillow's decoders raise many kinds of error on a damaged file.
    except Exception as error:
        cause = "not an image" if isinstance(error, UnidentifiedImageError) else error
        raise BenchError(f"cannot be read ({cause})") from error


def pixel_digest(image: Image.Image) -> str:
    """Equal for two files that show the same pixels, whatever their format."""
    pixels = hashlib.sha256(repr(image.size).encode())
    pixels.update(image.tobytes())
    return pixels.hexdigest()


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        deep = np.asarray(image)
        if image.mode == "F" or deep.min() < 0 or deep.max() > 65535:
            raise ValueError("32-bit pixels have no fixed white; save it with 8 or 16 bits")
        # Pillow would clip 16-bit values at 255.
        image = Image.fromarray(np.rint(deep / 257).astype(np.uint8))
    if image.has_transparency_data:
        # Dropping the alpha channel would leave black, which reads as tissue.
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
