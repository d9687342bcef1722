"""The rows of a user's own label table."""

from pathlib import Path

from bench.cohort.rows import Row
from bench.cohort.tables import read_table
from bench.spec.errors import BenchError, SettingsError
from bench.spec.params import COLUMNS, Cohort
from bench.spec.text import fold


def table_rows(table: Path, cohort: Cohort) -> list[Row]:
    # `--column sample=path` must not also make that column the image.
    taken = set(map(fold, cohort.columns.values()))
    columns = {name: name for name in COLUMNS if name != "path" or name not in taken}
    required = list(dict.fromkeys(["patient", "label", *cohort.columns]))
    found = read_table(table, columns | cohort.columns, required)
    if not found:
        raise BenchError(f"{table}: there are no rows below the header.")
    if not any("path" in cells or "sample" in cells for cells in found.values()):
        raise SettingsError(
            f'{table}: there is no column "path" or "sample". Add one, or name its column with '
            "`--column path=HEADER` or `--column sample=HEADER` (cohort.columns in params.yaml)."
        )
    rows = []
    for number, cells in found.items():
        if "path" in cells:
            cells["path"] = cells["path"].replace("\\", "/")
            cells.setdefault("sample", cells["path"])
        rows.append(Row(f"{table.name}, row {number}", **cells))
    return rows
