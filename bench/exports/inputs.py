"""From what `bench predict` is given to rows. A row's `problem` costs that row alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bench.cohort.own_table import as_on_disk, new_rows
from bench.cohort.rows import Row
from bench.cohort.tables import OPTION_ADVICE
from bench.exports.description import Description
from bench.features.formats import BAG_SUFFIXES, TABLE_SUFFIX
from bench.features.table_file import FeatureTable
from bench.images.sources import (
    FOLDER,
    MULTI_FILE_SUFFIXES,
    data_files,
    find_files,
    has_slide_suffix,
    is_image,
)
from bench.spec.errors import BenchError, SettingsError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")


class Inputs(NamedTuple):
    rows: list[Row]  # each `path` is from the current folder
    labelled: bool = False


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and not path.is_dir()


def is_features(name: str) -> bool:
    return name.lower().endswith((*BAG_SUFFIXES, TABLE_SUFFIX))


def is_picture(name: str) -> bool:
    return is_image(name) or has_slide_suffix(name)


def listed_in(
    table: Path, about: Description, columns: dict[str, str], root: Path | None, score: bool
) -> Inputs:
    """With `score`, a table that has labels is read as a cohort's is."""
    rows, labelled = new_rows(table, about.cohort(columns), score)
    if not any(row.sample for row in rows):
        raise SettingsError(
            f'{table}: no row has a "path" or a "sample".{OPTION_ADVICE.format(name="path")}'
        )
    start = (root or table.parent).expanduser()
    rows = as_on_disk(rows, start)
    return Inputs([replace(r, path=r.path and str(start / r.path)) for r in rows], labelled)


def found_in(paths: Sequence[Path], about: Description, tiles: bool, mpp: float | None) -> Inputs:
    """With `tiles`, each folder is one sample."""
    rows: list[Row] = []
    for given in dict.fromkeys(paths):
        if not given.exists():
            rows.append(Row(given.as_posix(), given.as_posix(), problem="is not there"))
            continue
        found = list(_samples_in(given, about, tiles)) if given.is_dir() else [given]
        if not found:
            wanted = "images or slides" if about.views else "feature files"
            problem = f"holds no {wanted}, which this model needs"
            rows.append(Row(given.as_posix(), given.as_posix(), problem=problem))
        for path in found:
            name = path.as_posix()
            if path.suffix.lower() == TABLE_SUFFIX and path.is_file() and not about.views:
                rows += _rows_of_parquet(path)
            else:
                rows.append(Row(name, name, name, mpp=str(mpp) if mpp else None))
    return Inputs(list(dict.fromkeys(rows)))


def _samples_in(folder: Path, about: Description, tiles: bool) -> Iterator[Path]:
    names = find_files(folder)
    if not about.views:
        bags = [name for name in names if name.lower().endswith(BAG_SUFFIXES)]
        # A Parquet file among samples' own files is more likely their labels.
        yield from (folder / name for name in bags or filter(is_features, names))
        return
    pictures = [folder / name for name in names if is_picture(name)]
    only_images = all(is_image(each.name) for each in pictures)
    if pictures and tiles:
        yield folder
    elif only_images and about.training.kinds == [FOLDER]:
        tops = {folder / each.relative_to(folder).parts[0] for each in pictures}
        yield from sorted(tops) if all(each.is_dir() for each in tops) else [folder]
    elif only_images and pictures and FOLDER in about.training.kinds:
        raise SettingsError(
            f"{folder} may hold one sample's tiles or many samples, and the model was trained on "
            "both. Add --tiles, name each sample, or list them in a table."
        )
    else:
        parts: set[Path] = set()  # the further files of a slide are no samples
        for each in pictures:
            if each.suffix.lower() in MULTI_FILE_SUFFIXES and each not in parts:
                parts |= set(data_files(each)) - {each}
        yield from (each for each in pictures if each not in parts)


def _rows_of_parquet(path: Path) -> list[Row]:
    name = path.as_posix()
    try:
        ids, problem = FeatureTable(path).ids, "has no rows"
    except BenchError as error:
        ids, problem = [], str(error)
    return [Row(name, each, name) for each in ids] or [Row(name, name, problem=problem)]
