"""What the collections with a table of slides share."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from bench.cohort.tables import read_table
from bench.spec.errors import BenchError
from bench.spec.params import Cohort


def read_listing(table: Path, headers: dict[str, str], cohort: Cohort) -> dict[str, dict[str, str]]:
    """The cells of each row, by its place. A user may add `mpp` and `site` columns."""
    columns = {"mpp": "mpp", "site": "site"} | headers | cohort.columns
    if not (rows := read_table(table, columns, [*headers, *cohort.columns])):
        raise BenchError(f"{table}: there are no rows below the header.")
    return {f"{table.name}, row {number}": cells for number, cells in rows.items()}


class SlidesByName:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = defaultdict(list)
        for path in paths:
            self._paths[Path(path).stem.casefold()].append(path)

    def find(self, name: str | None) -> str | None:
        found = self._paths.get((name or "").casefold(), [])
        if len(found) > 1:
            raise BenchError(f'{" and ".join(found)} are both named "{name}". Remove one.')
        return found[0] if found else None
