"""The nearest keypoints in other images, from a forest of k-means trees, in O(n log n).

Descriptors and centres are small whole numbers, so every float32 product below is exact. The
result is then the same for any BLAS and any number of threads.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.compute.blas import one_blas_thread
from bench.compute.threads import threaded_map

TREES, BRANCHES, LEAF, NEIGHBOURS = 4, 32, 384, 3
_SAMPLE_PER_BRANCH, _ROUNDS, _CHUNK = 16, 2, 2048


class Forest:
    def __init__(self, descriptors: np.ndarray) -> None:
        self._descriptors = descriptors
        with one_blas_thread():
            randoms = map(np.random.default_rng, range(TREES))
            self._trees = list(threaded_map(lambda r: list(_leaves(descriptors, r)), randoms))

    def nearest(self, owners: np.ndarray, wanted: np.ndarray | None = None) -> np.ndarray:
        """`[keypoints, NEIGHBOURS]` rows of other owners' descriptors; -1 where there are too few.

        With the flags `wanted`, only those keypoints are looked up.
        """
        found, known = _none_yet(len(owners))
        with one_blas_thread():
            for answers in threaded_map(partial(self._in_tree, owners, wanted), self._trees):
                _merge(found, known, *answers)
        return found

    def _in_tree(
        self, owners: np.ndarray, wanted: np.ndarray | None, tree: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A keypoint is in one leaf of a tree, so its leaves' answers can be merged at once."""
        others, distances = _none_yet(len(owners))
        for leaf in tree:
            if len(asked := leaf if wanted is None else leaf[wanted[leaf]]):
                others[asked], distances[asked] = self._in_leaf(asked, leaf, owners)
        return others, distances

    def _in_leaf(
        self, asked: np.ndarray, leaf: np.ndarray, owners: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = np.arange(len(asked))
        distances = squared_distances(self._descriptors[asked], self._descriptors[leaf])
        np.putmask(distances, owners[asked, None] == owners[leaf], np.inf)
        others, least = [], []
        for _ in range(NEIGHBOURS):
            others.append(best := distances.argmin(1))
            least.append(distances[rows, best])
            distances[rows, best] = np.inf
        return leaf[np.transpose(others)], np.transpose(least)


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One product, in which two more columns carry the squared lengths."""
    left, right = (np.ones((len(each), each.shape[1] + 2), np.float32) for each in (first, second))
    for padded, points, column in ((left, first, -2), (right, second, -1)):
        padded[:, :-2] = points
        padded[:, column] = np.einsum("ij,ij->i", padded[:, :-2], padded[:, :-2])
    right[:, :-2] *= -2
    return left @ right.T


def _none_yet(count: int) -> tuple[np.ndarray, np.ndarray]:
    shape = count, NEIGHBOURS
    return np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32)


def _merge(found: np.ndarray, known: np.ndarray, others: np.ndarray, distances: np.ndarray) -> None:
    for other, distance in zip(others.T, distances.T, strict=True):
        better = np.flatnonzero(
            np.logical_or.reduce([distance < each for each in known.T])
            & np.logical_and.reduce([other != each for each in found.T])
        )
        replaced = better, known[better].argmax(1)
        found[replaced], known[replaced] = other[better], distance[better]


def _closest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """A point's own length is the same for every centre, so it is left out."""
    distances = points.astype(np.float32) @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", centres, centres)
    return distances.argmin(1)


def _leaves(descriptors: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    nodes = [np.arange(len(descriptors), dtype=np.int32)]
    while nodes:
        node = nodes.pop()
        if len(node) > LEAF:
            nodes += _children(descriptors, node, random)
        elif len(node) > 1:
            yield node


def _children(
    descriptors: np.ndarray, node: np.ndarray, random: np.random.Generator
) -> list[np.ndarray]:
    branches = min(BRANCHES, 2 * len(node) // LEAF + 1)
    sample = descriptors[random.choice(node, branches * _SAMPLE_PER_BRANCH)].astype(np.float32)
    centres = sample[:branches]
    for _ in range(_ROUNDS):
        members = np.eye(branches, dtype=np.float32)[_closest(sample, centres)]
        centres = np.rint(members.T @ sample / np.maximum(members.sum(0), 1)[:, None])
    branch = np.concatenate(
        [
            _closest(descriptors[node[at : at + _CHUNK]], centres)
            for at in range(0, len(node), _CHUNK)
        ],
        dtype=np.uint8,
        casting="unsafe",
    )
    sizes = np.bincount(branch)
    if sizes.max() > 0.95 * len(node):  # equal descriptors, as from a scale bar in every image
        return np.array_split(random.permutation(node), branches)
    return np.split(node[np.argsort(branch, kind="stable")], sizes.cumsum()[:-1])
