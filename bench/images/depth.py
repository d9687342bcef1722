"""From a file's 16 bits to 8. Many cameras fill only the lowest 12 of them."""

from pathlib import Path

import numpy as np
from PIL import Image

_BITS, _PHOTOMETRIC, _MAX_SAMPLE_VALUE = 258, 262, 281  # TIFF tags
_WHITE_IS_ZERO = 0
_PNG_BITS_AT = 24


def to_8_bits(image: Image.Image, path: Path) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return _grey(image)
    if image.mode not in ("RGB", "RGBA") or not _is_deep(image, path):
        return image
    # Of deep colour, Pillow keeps only each value's high byte.
    high = np.asarray(image)[..., :3]
    if _bits_used(image, int(high.max()) << 8 | 255) == 16:
        return image
    import cv2

    # The first of these modes keeps the alpha channel, and the second turns the image upright.
    mode = cv2.IMREAD_UNCHANGED if image.mode == "RGBA" else cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    deep = cv2.imdecode(np.fromfile(path, np.uint8), mode)
    if deep is None or deep.ndim != 3 or not np.array_equal(deep[..., 2::-1] // 256, high):
        raise ValueError("it uses few of its 16 bits, in an unusual layout; save it with 8")
    # Alpha may fill all 16 bits where the colours do not.
    parts = [deep[..., 2::-1], deep[..., 3:]][: deep.shape[2] - 2]
    return Image.fromarray(np.dstack([_shifted(image, part) for part in parts]))


def _grey(image: Image.Image) -> Image.Image:
    deep = np.asarray(image)
    if image.mode == "F" or deep.min() < 0 or deep.max() > 65535:
        raise ValueError("32-bit pixels have no fixed white; save it with 8 or 16 bits")
    grey = _shifted(image, deep)
    if "transparency" in image.info:
        grey[deep == image.info["transparency"]] = 255
    inverted = getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == _WHITE_IS_ZERO
    return Image.fromarray(255 - grey if inverted else grey)


def _shifted(image: Image.Image, deep: np.ndarray) -> np.ndarray:
    return (deep >> (_bits_used(image, int(deep.max())) - 8)).astype(np.uint8)


def _bits_used(image: Image.Image, brightest: int) -> int:
    """As the file states. Else 16, unless all would be black: brightfield images never are."""
    stated = int(np.max(getattr(image, "tag_v2", {}).get(_MAX_SAMPLE_VALUE, 0)))
    # Some programs write their brightest pixel there, or 65,535 whatever the camera.
    depths = [bits for bits in range(9, 16) if stated == 2**bits - 1]
    return next(bits for bits in (*depths, 8, 12, 16) if brightest < 2**bits)


def _is_deep(image: Image.Image, path: Path) -> bool:
    if image.format != "PNG":
        return 16 in getattr(image, "tag_v2", {}).get(_BITS, ())
    with path.open("rb") as file:
        return file.read(_PNG_BITS_AT + 1)[-1] == 16
