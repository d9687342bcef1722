"""training.json: enough to recognise a training sample, and not to rebuild one."""

import hashlib
import hmac
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from bench.cohort.relations import patient_key
from bench.exports.outlines import Outlines
from bench.stats.arrays import Floats

# Fewer values than this could agree by chance at half precision.
_LEAST_VALUES_TO_ROUND = 16


class Marks(BaseModel):
    """Sorted, so that no entry can be paired with another or with a row of the cohort."""

    salt: str
    patients: list[str]
    contents: list[str]  # of images' bytes and pixels, and of imported features
    outlines: Outlines

    @classmethod
    def of(
        cls, salt: str, patients: Iterable[str], contents: Iterable[str], outlines: Outlines
    ) -> "Marks":
        return cls(
            salt=salt,
            patients=sorted({_keyed(salt, patient_key(each)) for each in patients}),
            contents=sorted({_keyed(salt, each) for each in contents}),
            outlines=outlines,
        )

    def has_patient(self, patient: str) -> bool:
        return _keyed(self.salt, patient_key(patient)) in self._patients

    def has_content(self, digests: Sequence[str | None]) -> bool:
        return any(_keyed(self.salt, each) in self._contents for each in digests if each)

    @cached_property
    def _patients(self) -> set[str]:
        return set(self.patients)

    @cached_property
    def _contents(self) -> set[str]:
        return set(self.contents)


def bag_digests(bag: Floats) -> list[str]:
    """One is the same in any file format, float type and order of tiles."""
    single = bag.astype(np.float32)
    with np.errstate(over="ignore"):
        half = single.astype(np.float16)
    telling = np.count_nonzero(np.abs(half) > 1e-4) >= _LEAST_VALUES_TO_ROUND
    forms: list[Floats] = [single, half] if telling and np.isfinite(half).all() else [single]
    rows = (sorted(row.tobytes() for row in form) for form in forms)
    return [hashlib.sha256(b"".join(each)).hexdigest() for each in rows]


def _keyed(salt: str, text: str) -> str:
    return hmac.new(salt.encode(), text.encode(errors="replace"), "sha256").hexdigest()[:32]
