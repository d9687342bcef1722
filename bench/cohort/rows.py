"""A row of a cohort, as found in a table or read from a file's name, before any checks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    where: str  # for messages: "labels.csv, row 14", or the file's name
    sample: str | None = None
    path: str | None = None
    patient: str | None = None
    label: str | None = None
    site: str | None = None
    lesion: str | None = None
    field: str | None = None
    canonical: str | None = None
    mpp: str | None = None
    excluded: str | None = None  # the reason
    # What the inventory found at `path`: its kind, the hashes of its bytes and pixels, a problem.
    kind: str | None = None
    sha256: str | None = None
    pixels: str | None = None
    problem: str | None = None
