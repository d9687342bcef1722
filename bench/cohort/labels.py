"""A label is the set of classes that it allows. An interval is never cut to its midpoint."""

import re

from bench.spec.counts import Interval, parse_interval
from bench.spec.errors import not_one_of
from bench.spec.params import Cohort
from bench.spec.text import fold

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(rf"{_MONTH}[-. ]+\d+|\d+[-. ]+{_MONTH}.*|\d+([-/.])\d+\3\d+.*")


class Labels:
    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self._index = {fold(name): k for k, name in enumerate(cohort.classes)}
        self._bands = cohort.band_intervals

    def allowed(self, label: str) -> list[int]:
        """Raises ValueError, with a message for the user, if the label cannot be read."""
        return sorted({k for part in label.split("|") for k in self._classes_of(part.strip())})

    def _classes_of(self, text: str) -> list[int]:
        # A spreadsheet or pandas may have saved the class 2 as 2.0.
        for name in (fold(text), re.sub(r"^(\d+)[.,]0+$", r"\1", text)):
            if name in self._index:
                return [self._index[name]]
        interval = parse_interval(text)
        if interval and self._bands:
            return self._touched_by(interval, text)
        if self._bands and _DATE.fullmatch(fold(text)):
            raise ValueError(
                f'label "{text}" is a date: a spreadsheet turns 12-20 into one. '
                "Format the column as text and enter the count again."
            )
        remedy = " For counts, set cohort.bands in params.yaml." if interval else ""
        raise ValueError(f"label {not_one_of(text, self._cohort.classes)}{remedy}")

    def _touched_by(self, interval: Interval, text: str) -> list[int]:
        parts = {k: part for k, band in enumerate(self._bands) if (part := interval.overlap(band))}
        uncovered: float = interval.low
        for part in parts.values():
            uncovered = part.high + 1 if part.low == uncovered else uncovered
        if uncovered < interval.high + 1:
            bands = ", ".join(f"{name} {band}" for name, band in self._cohort.bands.items())
            raise ValueError(
                f'label "{text}" includes the count {uncovered:.0f}, which is in no band '
                f"({bands}). Correct it, or widen cohort.bands in params.yaml."
            )
        return list(parts)
