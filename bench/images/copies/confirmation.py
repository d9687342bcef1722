"""Lays one image over another, and lets the pixels decide."""

from typing import NamedTuple

import cv2
import numpy as np

from bench.images.copies.neighbours import squared_distances
from bench.images.copies.signatures import Signature, squashed

LEAST_KEYPOINTS = 3
MOST_SCALE = 2.5
LEAST_CORRELATION = 0.8  # of a window that matches
# The least `shared` and `agreement`. Lettering and scale bars match in place in unrelated fields.
LEAST_MOVED, LEAST_IN_PLACE = (0.2, 0.6), (0.3, 0.7)
_LEAST_FIT = 0.3  # saves the comparison of images that are nothing alike
_WINDOW = (15, 15)
_LEAST_TEXTURE = 0.02  # squared grey levels per pixel, along a window's smoothest direction
_LEAST_ROUNDNESS = 0.1  # that, over the same along its roughest direction


class Match(NamedTuple):
    shared: float  # the part of the smaller field in which the tissue matches
    agreement: float  # the part that matches, of the overlap in which both have texture
    mirrored: bool
    rotation: int  # degrees anticlockwise from the first to the second, after a left-right flip


class _Transform(NamedTuple):
    """Sends x + iy, or its conjugate if mirrored, to `turn` times that plus `shift`."""

    turn: complex
    shift: complex
    mirrored: bool

    def in_place(self) -> bool:
        return not self.mirrored and abs(self.turn - 1) < 0.05 and abs(self.shift) < 4

    def matrix(self) -> np.ndarray:
        down = self.turn * (-1j if self.mirrored else 1j)
        columns = np.array([self.turn, down, self.shift])
        return np.array([columns.real, columns.imag])


def confirm(first: Signature, second: Signature) -> Match | None:
    # An image without keypoints is blank, whatever its outline resembles.
    if min(len(first.places), len(second.places)) < LEAST_KEYPOINTS:
        return None
    return _by_keypoints(first, second) or _edge_to_edge(first.grey, second.grey)


def _by_keypoints(first: Signature, second: Signature) -> Match | None:
    transform = _align(first, second)
    if not transform or not 1 / MOST_SCALE < abs(transform.turn) < MOST_SCALE:
        return None
    scale, matrix = abs(transform.turn), transform.matrix()
    if scale > 1:  # compare at the coarser of the two resolutions
        first, second, scale = second, first, 1 / scale
        matrix = np.asarray(cv2.invertAffineTransform(matrix))
    matching, textured = _compare(first.grey, second.grey, matrix, scale)
    area = min(first.grey.size * scale**2, second.grey.size)
    shares = _shares(matching, textured, area, transform.in_place())
    rotation = round(180 * transform.mirrored - np.degrees(np.angle(transform.turn))) % 360
    return Match(*shares, transform.mirrored, rotation) if shares else None


def _edge_to_edge(first: np.ndarray, second: np.ndarray) -> Match | None:
    """Stretches the first over the second, under the flip and quarter turn that fit best."""

    def turned(image: np.ndarray, mirrored: bool, quarters: int) -> np.ndarray:
        return np.rot90(np.fliplr(image) if mirrored else image, quarters)

    one, two = (cv2.Laplacian(squashed(grey), cv2.CV_32F) for grey in (first, second))
    fit, mirrored, quarters = max(
        (float((turned(one, mirrored, quarters) * two).sum()), mirrored, quarters)
        for mirrored in (False, True)
        for quarters in range(4)
    )
    if fit <= _LEAST_FIT * np.linalg.norm(one) * np.linalg.norm(two):
        return None
    laid = cv2.resize(turned(first, mirrored, quarters).copy(), second.shape[::-1])
    shares = _shares(*_compare(laid, second, np.eye(2, 3), 1), second.size, in_place=True)
    return Match(*shares, mirrored, 90 * quarters) if shares else None


def _shares(
    matching: int, textured: int, area: float, in_place: bool
) -> tuple[float, float] | None:
    least_shared, least_agreement = LEAST_IN_PLACE if in_place else LEAST_MOVED
    if matching < least_shared * area or matching < least_agreement * textured:
        return None
    return round(min(matching / area, 1), 2), round(matching / textured, 2)


def _align(first: Signature, second: Signature) -> _Transform | None:
    """Each match proposes a transform, so all can be tried and nothing is drawn at random."""
    distances = squared_distances(first.descriptors, second.descriptors)
    closest = distances.argmin(1)
    own = np.flatnonzero(distances.argmin(0)[closest] == np.arange(len(closest)))
    # SIFT may give one place two directions, which is one piece of evidence.
    own = own[np.unique(first.places[own], return_index=True)[1]]
    target, target_frames = second.places[closest[own]], second.frames[closest[own]]
    sources = np.array([first.places[own], first.places[own].conj()])
    turns = target_frames / np.array([first.frames[own], first.frames[own].conj()])

    steps = target - target[:, None]
    errors = np.abs(turns[..., None] * (sources[:, None] - sources[..., None]) - steps)
    alike = np.abs(turns[:, None] / turns[..., None] - 1) < 0.35
    agreeing = alike & (errors < 2 + 0.2 * np.abs(steps))
    mirrored, best = divmod(int(agreeing.sum(2).argmax()), len(own))
    source, kept = sources[mirrored], agreeing[mirrored, best]
    for tolerance in (4, 2, 1.5):
        if kept.sum() < LEAST_KEYPOINTS:
            return None
        centred = source[kept] - source[kept].mean()
        turn = np.vdot(centred, target[kept]) / np.vdot(centred, centred)
        shift = (target[kept] - turn * source[kept]).mean()
        kept = np.abs(turn * source + shift - target) < tolerance
    return _Transform(complex(turn), complex(shift), bool(mirrored))


def _compare(
    moving: np.ndarray, fixed: np.ndarray, matrix: np.ndarray, scale: float
) -> tuple[int, int]:
    """The pixels whose windows match, and those whose windows have texture in both images.

    Each window has one vote, so a strong mark that two fields share cannot outweigh their tissue.
    """
    size = fixed.shape[::-1]
    one, two = cv2.warpAffine(_detail(moving, 1 / scale), matrix, size), _detail(fixed, 1)
    inside = cv2.warpAffine(np.ones_like(moving), matrix, size, flags=cv2.INTER_NEAREST)
    two *= inside
    textured = (inside > 0) & _has_texture(one) & _has_texture(two)
    spread = np.sqrt(np.maximum(_mean(one * one) * _mean(two * two), 0))
    matching = textured & (_mean(one * two) > LEAST_CORRELATION * spread)
    return int(matching.sum()), int(textured.sum())


def _detail(grey: np.ndarray, unit: float) -> np.ndarray:
    """Without the finest grain, which focus changes, or the shading, which a lamp gives to all."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1.2 * unit)
    return smooth - cv2.GaussianBlur(smooth, (0, 0), 2 * unit)


def _has_texture(detail: np.ndarray) -> np.ndarray:
    """Tissue varies in every direction. Glass does not vary, and a border or a bar in one only."""
    across, down = (cv2.Sobel(detail, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5) for dx in (1, 0))
    xx, yy, xy = _mean(across * across), _mean(down * down), _mean(across * down)
    middle, gap = (xx + yy) / 2, np.sqrt(((xx - yy) / 2) ** 2 + xy**2)
    return middle - gap > np.maximum(_LEAST_TEXTURE, _LEAST_ROUNDNESS * (middle + gap))


def _mean(values: np.ndarray) -> np.ndarray:
    return cv2.blur(values, _WINDOW)
