"""The few pairs worth comparing, by their keypoints or by their outlines."""

from collections.abc import Iterable, Iterator

import numpy as np

from bench.images.copies.neighbours import NEIGHBOURS, Forest
from bench.images.copies.signatures import (
    KEYPOINTS,
    OUTLINE_LENGTH,
    OUTLINE_WIDTH,
    WIDTH,
    Signature,
    outline,
)

# Bounds the work where many images share something, such as a scale bar.
MOST_PER_IMAGE = 8
_IMAGES_AT_ONCE, _LAGS = 2048, 3
_MOST_OUTLINE_GAP = 0.35 * OUTLINE_LENGTH


class Shortlist:
    def __init__(self, signatures: Iterable[Signature], count: int) -> None:
        descriptors = np.empty((count * KEYPOINTS, WIDTH), np.uint8)
        places, frames = np.empty((2, count * KEYPOINTS), np.complex64)
        outlines, starts = np.empty((count, OUTLINE_WIDTH), np.uint8), [0]
        for at, each in enumerate(signatures):
            rows = slice(starts[-1], starts[-1] + len(each.places))
            descriptors[rows] = each.descriptors
            places[rows], frames[rows] = each.places, each.frames
            outlines[at] = outline(each.grey)
            starts.append(rows.stop)
        self._places, self._frames, self._outlines, self._starts = places, frames, outlines, starts
        self._keypoints, self._fields = Forest(descriptors[: starts[-1]]), Forest(outlines)

    def pairs(self, groups: np.ndarray, asking: np.ndarray | None = None) -> set[tuple[int, int]]:
        """Positions of two signatures from different `groups`, the lower first.

        With the flags `asking`, only those images propose partners.
        """
        sizes = np.diff(self._starts)
        wanted = None if asking is None else asking.repeat(sizes)
        neighbours = self._keypoints.nearest(groups.repeat(sizes), wanted)
        pairs = [
            *_by_keypoints(neighbours, self._starts, self._places, self._frames),
            *_by_outline(self._outlines, self._fields.nearest(groups, asking)),
        ]
        return {(min(pair), max(pair)) for pair in pairs}


def _by_outline(outlines: np.ndarray, neighbours: np.ndarray) -> Iterator[tuple[int, int]]:
    """Keypoints are lost when an image is stretched or much blurred."""
    for partner in neighbours.T:
        gaps = np.linalg.norm(outlines.astype(np.float32) - outlines[partner], axis=1)
        image = np.flatnonzero((partner >= 0) & (gaps < _MOST_OUTLINE_GAP))
        yield from zip(image.tolist(), partner[image].tolist(), strict=True)


def _by_keypoints(
    neighbours: np.ndarray, starts: list[int], places: np.ndarray, frames: np.ndarray
) -> Iterator[tuple[int, int]]:
    count = len(starts) - 1
    owners = np.arange(count).repeat(np.diff(starts))
    for at in range(0, count, _IMAGES_AT_ONCE):
        own = np.arange(starts[at], starts[min(at + _IMAGES_AT_ONCE, count)])
        own, other = own.repeat(NEIGHBOURS), neighbours[own].ravel()
        own, other = own[other >= 0], other[other >= 0]
        keys = owners[own] * count + owners[other]
        order = np.argsort(keys, kind="stable")
        voted, votes = _votes(keys[order], own[order], other[order], places, frames)
        image, partner = np.divmod(voted[np.lexsort((-votes, voted // count))], count)
        best = np.arange(len(image)) - np.searchsorted(image, image) < MOST_PER_IMAGE
        yield from zip(image[best].tolist(), partner[best].tolist(), strict=True)


def _votes(
    keys: np.ndarray, own: np.ndarray, other: np.ndarray, places: np.ndarray, frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A pair of images gets a vote for every two matches that imply the same turn and scale."""
    voted = []
    for lag in range(1, _LAGS + 1):
        one = np.flatnonzero(keys[lag:] == keys[:-lag])
        two = one + lag
        step, other_step = (places[side[two]] - places[side[one]] for side in (own, other))
        agrees = np.zeros(len(one), bool)
        for view in (np.asarray, np.conj):  # as it is, and mirrored
            turn, next_turn = (frames[other[at]] / view(frames[own[at]]) for at in (one, two))
            agrees |= (np.abs(next_turn - turn) < 0.3 * np.abs(turn)) & (
                np.abs((turn + next_turn) / 2 * view(step) - other_step) < 0.2 * np.abs(other_step)
            )
        voted.append(keys[one[agrees]])
    return np.unique(np.concatenate(voted), return_counts=True)
