"""The nearest keypoints in other images, from a forest of k-means trees, in O(n log n).

Descriptors and centres are small whole numbers, so every float32 product below is exact. The
result is then the same for any BLAS and any number of threads.
"""

from collections.abc import Iterator

import numpy as np

TREES, BRANCHES, LEAF, NEIGHBOURS = 4, 32, 384, 3
_SAMPLE_PER_BRANCH, _ROUNDS, _CHUNK = 16, 2, 8192


def nearest(descriptors: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """`[keypoints, NEIGHBOURS]` rows of other owners' descriptors; -1 where there are too few."""
    found = np.full((len(owners), NEIGHBOURS), -1, np.int32)
    distances = np.full(found.shape, np.inf, np.float32)
    for tree in range(TREES):
        for leaf in _leaves(descriptors, np.random.default_rng(tree)):
            found[leaf], distances[leaf] = _improved(
                found[leaf], distances[leaf], leaf, descriptors[leaf], owners[leaf]
            )
    return found


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    first, second = first.astype(np.float32), second.astype(np.float32)
    distances = first @ (-2 * second.T)
    distances += np.einsum("ij,ij->i", second, second)
    distances += np.einsum("ij,ij->i", first, first)[:, None]
    return distances


def _improved(
    found: np.ndarray, known: np.ndarray, leaf: np.ndarray, points: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    rows, distances = np.arange(len(leaf)), squared_distances(points, points)
    distances[owners[:, None] == owners] = np.inf
    for _ in range(NEIGHBOURS):
        best, worst = distances.argmin(1), known.argmax(1)
        distance, other = distances[rows, best], leaf[best]
        better = (distance < known[rows, worst]) & (found != other[:, None]).all(1)
        replaced = rows[better], worst[better]
        found[replaced], known[replaced] = other[better], distance[better]
        distances[rows, best] = np.inf
    return found, known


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
        members = np.eye(branches, dtype=np.float32)[squared_distances(sample, centres).argmin(1)]
        centres = np.rint(members.T @ sample / np.maximum(members.sum(0), 1)[:, None])
    branch = np.concatenate(
        [
            squared_distances(descriptors[node[at : at + _CHUNK]], centres).argmin(1)
            for at in range(0, len(node), _CHUNK)
        ],
        dtype=np.uint8,
        casting="unsafe",
    )
    sizes = np.bincount(branch)
    if sizes.max() > 0.95 * len(node):  # equal descriptors, as from a scale bar in every image
        return np.array_split(random.permutation(node), branches)
    return np.split(node[np.argsort(branch, kind="stable")], sizes.cumsum()[:-1])
