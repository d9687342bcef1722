"""Where each new sample's imported features are, and their reading."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bench.cohort.rows import Row
from bench.exports.description import Description, Imported
from bench.exports.inputs import is_features
from bench.features.bag_files import read_bag
from bench.features.formats import BAG_SUFFIXES, LOCK, TABLE_SUFFIX
from bench.features.matching import match_names
from bench.features.store import Entry
from bench.features.table_file import FeatureTable
from bench.images.sources import find_files
from bench.spec.errors import BenchError, SettingsError, not_one_of
from bench.spec.phrases import first_few

Entries = Iterator[tuple[Row, Entry | BenchError]]
# A sample's file and, in a Parquet file, its id.
_Place = tuple[Path, str]


def feature_folders(about: Description, given: Sequence[str], own: bool) -> dict[str, Path]:
    """By the name of the feature set. With `own`, the inputs themselves may supply one set."""
    names, folders = [each.name for each in about.imported], {}
    if given and not names:
        raise SettingsError("--features: this model encodes images, and takes no features.")
    for each in given:
        fitting = [name for name in names if each.startswith(f"{name}=")]
        if not fitting and (len(names) > 1 or ("=" in each and not Path(each).exists())):
            raise SettingsError(
                f"--features: {not_one_of(each.partition('=')[0], names)} Write NAME=FOLDER."
            )
        name = max(fitting, key=len, default=names[0])
        folders[name] = Path(each.removeprefix(f"{name}=")).expanduser()
        if not folders[name].exists():
            raise SettingsError(f"--features: there is no {folders[name]}.")
    if len(lacking := [name for name in names if name not in folders]) > own:
        options = " ".join(f'--features "{name}=FOLDER"' for name in lacking)
        raise SettingsError(
            "This model needs features imported from the same encoder as in training. Say where "
            f"they are: {options if len(names) > 1 else '--features FOLDER'}."
        )
    return folders


def imported_entries(rows: Sequence[Row], features: Imported, folder: Path | None) -> Entries:
    """With no `folder`, each row's own file holds them."""
    places = (
        _find(rows, folder) if folder else {r: (Path(str(r.path)), str(r.sample)) for r in rows}
    )
    tables: dict[Path, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row, place in places.items():
        if isinstance(place, BenchError):
            yield row, place
        elif place[0].suffix.lower() == TABLE_SUFFIX:
            tables[place[0]][place[1]].append(row)
        else:
            yield row, _checked(_read(place[0]), features, place[0] if folder else None)
    for table, wanted in tables.items():
        for name, entry in _table_entries(table, list(wanted)):
            checked = _checked(entry, features, table if folder else None)
            yield from ((row, checked) for row in wanted[name])


def _find(rows: Sequence[Row], source: Path) -> dict[Row, _Place | BenchError]:
    places: dict[str, list[_Place]] = defaultdict(list)
    files = [each for each in find_files(source) if is_features(each)]
    for name in (each for each in files if each.lower().endswith(BAG_SUFFIXES)):
        places[posixpath.splitext(name)[0]].append((source / name, ""))
    if not places:
        for table in [source] if source.is_file() else [source / each for each in files]:
            try:
                ids = FeatureTable(table).ids
            except BenchError as error:
                raise BenchError(f"{table}: {error}") from None
            for name in ids:
                places[name].append((table, name))
    names = {row: _bare(str(row.sample)) for row in rows}
    matches = match_names(names.values(), places)

    def place_of(name: str) -> _Place | BenchError:
        found = [place for own in matches[name].own for place in places[own]]
        if len(found) > 1:
            both = first_few([file.name for file, _ in found])
            return BenchError(f"has several features in {source} ({both}). Keep one")
        for shared, rivals in () if found else matches[name].shared.items():
            return BenchError(
                f'cannot take the features named "{shared}", which could be those of '
                f"{', '.join(rivals)}. List the samples in a table, with an id for each"
            )
        return found[0] if found else BenchError(f"has no features in {source}")

    return {row: place_of(name) for row, name in names.items()}


def _bare(sample: str) -> str:
    return posixpath.splitext(sample)[0] if sample.lower().endswith(BAG_SUFFIXES) else sample


def _read(file: Path) -> Entry | BenchError:
    if file.with_name(file.name + LOCK).exists():
        return BenchError("has a lock beside it, so it is unfinished. Let the tool finish")
    try:
        return read_bag(file)
    except BenchError as error:
        return error


def _table_entries(file: Path, ids: list[str]) -> Iterable[tuple[str, Entry | BenchError]]:
    left, fault = dict.fromkeys(ids), BenchError("has no row for this sample")
    try:
        for name, entry in FeatureTable(file).entries(ids):
            del left[name]
            yield name, entry
    except BenchError as error:
        fault = error
    yield from ((name, fault) for name in left)


def _checked(entry: Entry | BenchError, trained: Imported, file: Path | None) -> Entry | BenchError:
    if not isinstance(entry, BenchError):
        tiles, width = entry.features.shape
        if width != trained.width:
            entry = BenchError(
                f"has vectors of {width:,} values, and the model was trained on {trained.width:,}. "
                "Extract them with the same encoder"
            )
        elif trained.one_vector and tiles > 1:
            entry = BenchError(
                f"holds {tiles:,} vectors, and the model was trained on one for each sample"
            )
    return BenchError(f"{file} {entry}") if file and isinstance(entry, BenchError) else entry
