"""Generated slides whose pixels a test knows."""

import numpy as np
import tifffile

GLASS = 243


def section(width, height, box, seed=0, colour=(180, 110, 170), background=GLASS):
    """Textured tissue inside `box` (left, top, right, bottom), on a plain background."""
    left, top, right, bottom = box
    cells = np.random.default_rng(seed).normal(colour, 12, (height // 16 + 1, width // 16 + 1, 3))
    texture = cells.clip(0, 255).astype(np.uint8).repeat(16, 0).repeat(16, 1)
    pixels = np.full((height, width, 3), background, np.uint8)
    pixels[top:bottom, left:right] = texture[top:bottom, left:right]
    return pixels


def write_pyramid(path, *levels, mpp=None, note=""):
    """A lossless tiled TIFF. Without `mpp` it has the 72 dpi that programs fill in."""
    resolution = (25400 / mpp,) * 2 if mpp else (72, 72)
    options = {"tile": (256, 256), "compression": "zlib", "metadata": None, "description": note}
    with tifffile.TiffWriter(path) as file:
        for at, level in enumerate(levels):
            file.write(level, subfiletype=int(at > 0), resolution=resolution, **options)
    return path
