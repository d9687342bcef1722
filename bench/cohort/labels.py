"""A label is the set of classes that it allows. An interval is never cut to its midpoint."""

from bench.spec.counts import Interval, parse_interval
from bench.spec.errors import not_one_of
from bench.spec.params import Cohort
from bench.spec.text import fold, is_date, keyword, whole_number

# A spreadsheet stores a date as a number of days, and shows that in a cell formatted as a number.
_DAYS_OF_1930_TO_2049 = range(10_959, 54_789)
_AS_TEXT = "a spreadsheet turns 12-20 into one. Format the column as text and enter it again."


def class_named(text: str, index: dict[str, int]) -> int | None:
    """`index` has each class's place, by its folded name."""
    names = (fold(text), whole_number(fold(text)), keyword(text))
    return next((index[name] for name in names if name in index), None)


def not_a_class(text: str, classes: list[str]) -> str:
    return f'"{text}" is a date: {_AS_TEXT}' if is_date(text) else not_one_of(text, classes)


class Labels:
    def __init__(self, cohort: Cohort) -> None:
        self._cohort = cohort
        self._index = {fold(name): k for k, name in enumerate(cohort.classes)}
        self._bands = cohort.band_intervals

    def allowed(self, label: str) -> list[int]:
        """Raises ValueError, with a message for the user, if the label cannot be read."""
        return sorted({k for part in label.split("|") for k in self._classes_of(part.strip())})

    def _classes_of(self, text: str) -> list[int]:
        if (named := class_named(text, self._index)) is not None:
            return [named]
        interval = parse_interval(text)
        if interval and self._bands:
            dated = interval.low == interval.high and interval.low in _DAYS_OF_1930_TO_2049
            if dated and self._bands[-1].low < 1000:
                raise ValueError(
                    f'label "{text}" may be the number of a date: {_AS_TEXT} '
                    f"If it is a count, write {interval.low}+."
                )
            return self._touched_by(interval, text)
        remedy = " For counts, set cohort.bands in params.yaml." if interval else ""
        if self._bands and text[:1].isdigit() and not is_date(text):
            remedy = " A count is a whole number with no separator, or as in 20-30 or 150+."
        raise ValueError(f"label {not_a_class(text, self._cohort.classes)}{remedy}")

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
