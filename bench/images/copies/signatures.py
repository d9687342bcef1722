"""What is kept of an image: a small grey copy, and SIFT keypoints that survive a flip."""

import io
import math
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

GREY_SIDE, DETECTION_SIDE = 128, 80  # of a square with the same area
KEYPOINTS, WIDTH = 48, 128
_WAVES, OUTLINE_LENGTH = 11, 255
OUTLINE_WIDTH = _WAVES**2
_LEAST_SIDE = 16
_LEAST_CONTRAST = 6  # grey levels; below it an image is blank
# Given a keypoint of octave -1, OpenCV describes from the doubled image in which it detected.
_DOUBLED = cv2.KeyPoint(0, 0, 1, 0, 0, 1 << 8 | 255)

cv2.setNumThreads(1)  # its pool would fight ours


class Signature(NamedTuple):
    grey: np.ndarray
    places: np.ndarray  # x + iy, in pixels of `grey`
    frames: np.ndarray  # size × exp(i × direction)
    descriptors: np.ndarray  # uint8 [keypoints, WIDTH]

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        for array in (np.array([*self.grey.shape, len(self.places)], np.int32), *self):
            content.write(array.tobytes())
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Signature":
        height, width, count = np.frombuffer(content, np.int32, 3).tolist()
        grey = np.frombuffer(content, np.uint8, height * width, 12).reshape(height, width)
        points = np.frombuffer(content, np.complex64, 2 * count, 12 + grey.size).copy()
        descriptors = np.frombuffer(content, np.uint8, offset=12 + grey.size + points.nbytes)
        return cls(grey, points[:count], points[count:], descriptors.reshape(count, WIDTH))


def signature_of(image: Image.Image) -> Signature:
    """Every image is brought to one area, so the cost does not grow with its size."""
    shrink = GREY_SIDE / math.sqrt(image.width * image.height)
    width, height = (max(1, round(side * shrink)) for side in image.size)
    grey = np.asarray(
        image.convert("L").resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3)
    )
    found, histograms = _detect(grey)
    x, y, size, angle = found.T
    places = (x + 1j * y + 0.5 + 0.5j) * (GREY_SIDE / DETECTION_SIDE) - (0.5 + 0.5j)
    frames = size * np.exp(1j * np.radians(angle))
    places, frames = (each.astype(np.complex64) for each in (places, frames))
    return Signature(grey, places, frames, _same_when_mirrored(histograms))


def _detect(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each keypoint's x, y, size and angle, and its histograms."""
    none = np.empty((0, 4)), np.empty((0, WIDTH), np.float32)
    if min(grey.shape) < _LEAST_SIDE:
        return none
    # Coarse structure is what blur and resizing leave alone.
    shrink = DETECTION_SIDE / GREY_SIDE
    small = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    low, high = np.percentile(small, (2, 98))
    if high - low < _LEAST_CONTRAST:
        return none
    # Clipping keeps black lettering from taking the keypoints of pale tissue.
    stretched = np.clip((small - low) * (255 / (high - low)), 0, 255).astype(np.uint8)
    sift = cv2.SIFT.create(2 * KEYPOINTS, contrastThreshold=0.02, enable_precise_upscale=True)
    if not (keypoints := sift.detect(stretched, None)):
        return none
    found = np.array([(*each.pt, each.size, each.angle, each.response) for each in keypoints])
    x, y, size, angle, strength = found.T
    # Large keypoints outlast blur. Describing is most of the cost, so it follows the choice.
    kept = np.lexsort((angle, y, x, -strength * size))[:KEYPOINTS]
    _, histograms = sift.compute(stretched, [*(keypoints[at] for at in kept.tolist()), _DOUBLED])
    return found[kept, :4], histograms[:-1]


def _same_when_mirrored(histograms: np.ndarray) -> np.ndarray:
    """A flip swaps bins in pairs, which keeps each pair's sum and the size of its difference."""
    roots = np.sqrt(histograms / np.maximum(histograms.sum(1, keepdims=True), 1))
    cells = roots.reshape(-1, 4, 4, 8)
    upper, lower = cells[:, :2], cells[:, :1:-1][..., -np.arange(8)]
    both = np.concatenate([upper + lower, np.abs(upper - lower)], axis=1)
    return np.minimum(np.rint(400 * both), 255).astype(np.uint8).reshape(-1, WIDTH)


def outline(grey: np.ndarray) -> np.ndarray:
    """One descriptor of the whole field, whatever its proportions, flips and quarter turns."""
    waves = np.arange(_WAVES)
    # Weighted by frequency, or shading and the edge of the tissue would be all that counts.
    sizes = np.abs(cv2.dct(squashed(grey))[:_WAVES, :_WAVES]) * np.hypot(waves, waves[:, None])
    folded = np.triu(sizes + sizes.T) + np.tril(np.abs(sizes - sizes.T))
    scaled = OUTLINE_LENGTH * folded / max(float(np.linalg.norm(folded)), 1)
    return np.rint(scaled).astype(np.uint8).ravel()


def squashed(grey: np.ndarray) -> np.ndarray:
    return cv2.resize(grey.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
