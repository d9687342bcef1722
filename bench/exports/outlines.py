"""Coarse outlines of the training fields, which outlast re-saving, resizing and flipping."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from pydantic import RootModel, field_validator

from bench.images.copies.confirmation import LEAST_KEYPOINTS
from bench.images.copies.signatures import OUTLINE_WIDTH, Signature, outline
from bench.stats.arrays import Floats

# On EBHI, copies lie within about 25 of their originals, and two patients' images beyond 120.
MOST_REACH = 40
_ROWS_AT_ONCE = 256


class Outlines(RootModel[dict[str, int]]):
    """Each outline in hexadecimal, and the distance within which another is its copy."""

    @classmethod
    def of(cls, fields: Iterable[tuple[str, Signature]]) -> "Outlines":
        """From each field's component and signature.

        A frame or a field stop brings all outlines close, so none reaches past half the way to
        another component's.
        """
        found = {outline(s.grey).tobytes().hex(): owner for owner, s in fields if _has_texture(s)}
        names = sorted(found)
        owners = np.unique([found[name] for name in names], return_inverse=True)[1]
        points, nearest = _points(names), []
        for start in range(0, len(names), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            gaps = _distances(points[rows], points)
            nearest += np.where(owners[rows, None] == owners, np.inf, gaps).min(1).tolist()
        reaches = (int(min(gap / 2, MOST_REACH)) for gap in nearest)
        return cls(dict(zip(names, reaches, strict=True)))

    def have_copy(self, signature: Signature) -> bool:
        points, reaches = self._arrays
        own = outline(signature.grey)[None].astype(np.float32)
        return _has_texture(signature) and bool((_distances(own, points) < reaches).any())

    @field_validator("root")
    @classmethod
    def _whole(cls, reaches: dict[str, int]) -> dict[str, int]:
        if any(len(bytes.fromhex(each)) != OUTLINE_WIDTH for each in reaches):
            raise ValueError("an outline has another length")
        return reaches

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return _points(self.root), np.array(list(self.root.values()), np.float32)


def _points(names: Iterable[str]) -> Floats:
    flat = np.frombuffer(bytes.fromhex("".join(names)), np.uint8)
    return flat.reshape(-1, OUTLINE_WIDTH).astype(np.float32)


def _distances(some: Floats, others: Floats) -> Floats:
    """Every sum is a small whole number, which float32 holds exactly."""
    own, theirs = (np.einsum("ij,ij->i", each, each) for each in (some, others))
    return np.sqrt(own[:, None] + theirs - 2 * (some @ others.T))


def _has_texture(signature: Signature) -> bool:
    """Blank fields all look alike."""
    return len(signature.places) >= LEAST_KEYPOINTS
