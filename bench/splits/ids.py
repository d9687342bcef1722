"""Finds the samples that the ids in a split file stand for."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from bench.images.sources import PICTURE_SUFFIXES
from bench.spec.text import fold, whole_number

_FILE_TYPES = (*PICTURE_SUFFIXES, ".h5", ".hdf5", ".pt", ".npy", ".safetensors")


def _number(text: str) -> str:
    """pandas reads `007` as 7, and writes it as 7.0 in a column that has gaps."""
    return re.sub(r"^0+(?=\d+$)", "", whole_number(text))


def _plain(text: str) -> str:
    name = fold(text).replace("\\", "/")
    return name.rpartition(".")[0] if name.endswith(_FILE_TYPES) else name


# From the strictest to the loosest.
_FORMS: tuple[Callable[[str], str], ...] = (
    str,
    _plain,
    lambda text: _number(_plain(text).rpartition("/")[2]),
)


class _Names:
    def __init__(self, pairs: Iterable[tuple[str | None, str]], several: bool = False) -> None:
        """Each name with a sample. With `several`, spellings of one name do not rival."""
        self._several = several
        self._forms: list[dict[str, dict[str, list[str]]]] = [{} for _ in _FORMS]
        for name, sample in pairs:
            for form, index in zip(_FORMS, self._forms, strict=True) if name else ():
                index.setdefault(form(str(name)), {}).setdefault(str(name), []).append(sample)

    def whole(self, given: str) -> list[str]:
        """Nothing where it could be either of two names."""
        for form, index in zip(_FORMS, self._forms, strict=True):
            if found := index.get(form(given)):
                samples = {sample for each in found.values() for sample in each}
                return sorted(samples) if len(found) == 1 or self._several else []
        return []

    def start(self, given: str) -> list[str]:
        """The longest name that it starts with, up to a separator: `S12_x0_y0` is not `S1`'s."""
        name = re.split(r"[/\\]", given)[-1]
        ends = [mark.start() for mark in re.finditer(r"[\W_]", name)]
        return next(filter(None, (self.whole(name[:end]) for end in reversed(ends))), [])


class Way(NamedTuple):
    meaning: str
    samples_of: Callable[[str], list[str]]


class Ids:
    def __init__(self, rows: Sequence[tuple[str, str | None, str | None]]) -> None:
        """Each sample, with its path and its patient."""
        samples = _Names((sample, sample) for sample, _, _ in rows)
        paths = _Names((path, sample) for sample, path, _ in rows)
        patients = _Names(((patient, sample) for sample, _, patient in rows), several=True)
        self._samples = {sample for sample, _, _ in rows}
        self._ways = (
            Way("samples", lambda given: samples.whole(given) or paths.whole(given)),
            Way("patients", patients.whole),
            Way("names that start with a sample's id", samples.start),
        )

    def all_among(self, given: Iterable[str]) -> bool:
        return self._samples <= {s for each in set(given) for s in self._ways[0].samples_of(each)}

    def way_to_read(self, given: set[str], of_patients: bool | None) -> Way | None:
        """None if they could be patients' ids too, which would cover more, and no header tells."""
        known, way = self.fit(given)
        patients = self._ways[1]
        if way != self._ways[0] or sum(bool(patients.samples_of(each)) for each in given) < known:
            return way
        if of_patients is not None:
            return patients if of_patients else way
        covered = [{s for each in given for s in one.samples_of(each)} for one in (way, patients)]
        return None if len(covered[1]) > len(covered[0]) else way

    def fit(self, given: Iterable[str]) -> tuple[int, Way]:
        """How many of the ids are known, and the way to read them all.

        One way holds for a whole file, or an unknown `S1_b` would pass as a part of `S1`.
        """
        distinct = set(given) - {""}
        known = [sum(bool(way.samples_of(each)) for each in distinct) for way in self._ways[:2]]
        if not any(known):
            known.append(sum(bool(self._ways[2].samples_of(each)) for each in distinct))
        return max(known), self._ways[known.index(max(known))]
