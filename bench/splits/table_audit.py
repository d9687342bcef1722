"""Audits anyone's split, from a table of samples and without a workspace."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from bench.cohort.manifest import NO_ID, NOT_GIVEN
from bench.cohort.relations import RELATIONS, ids_across_patients
from bench.cohort.tables import OPTION_ADVICE, Table, checking, find_table, header_key, open_table
from bench.spec.errors import SettingsError
from bench.spec.paths import Spellings
from bench.spec.text import fold
from bench.splits.checks import Check, verdict
from bench.splits.confounding import site_checks
from bench.splits.ids import Ids
from bench.splits.published import Published, is_split_header, splits_in_columns
from bench.splits.published_audit import crossings, listing_checks, seen_in_training, unassigned
from bench.splits.split_files import read_splits

_FOUND_BY_NAME = ("sample", "path", "patient", "label", "site")
# Tables often number lesions and fields within each patient, so these count only when named.
COLUMNS = (*_FOUND_BY_NAME, "lesion", "field", "split")
_CANNOT_VOUCH = "so the audit cannot vouch for the split"


def audit_table(
    path: Path,
    files: Sequence[Path],
    headers: dict[str, str],
    root: Path | None,
    sheet: Path | None = None,
) -> list[Check]:
    """`headers` maps our names to the table's. With no `root`, images are not read."""
    column = headers.get("split")
    table = _open(path, {k: v for k, v in headers.items() if k != "split" or not files})
    # `--column sample=path` must not also make that column the image.
    taken = set(map(header_key, headers.values()))
    titles = {name: name for name in _FOUND_BY_NAME if name != "path" or name not in taken}
    titles |= {"site": headers.get("site") or table.header_for("site")} | headers
    with checking(table):
        samples = _samples(table, titles)
        splits = _splits(table, samples, files, column, titles)
    if not splits and (sites := _site_checks(samples)):
        return [Check("splits", "fail", 0, f"the table holds no split, {_CANNOT_VOUCH}"), *sites]
    if not splits:
        raise SettingsError(
            f"{path}: there is no column split, fold or fold_0 among {', '.join(table.header)}. "
            "Name it with `--column split=HEADER`, or give files with `--splits`."
        )
    listing, left_out = listing_checks(samples, splits), unassigned(samples, splits)
    used = samples.filter(pl.col("sample").is_in(set().union(*(s.samples for s in splits))))
    if used.is_empty():
        detail = f"no row is in a split, {_CANNOT_VOUCH}. If the ids are in another column, name it"
        return [*listing, Check("patient", "fail", 0, f"{detail}: `--column sample=HEADER`.")]
    return [
        *listing,
        left_out,
        *_patient_checks(used, splits, given=table.place(titles["patient"]) is not None),
        *(
            crossings(used, splits, each)
            for each in ("sample", "lesion", "field")
            if each in titles
        ),
        *_unnamed_relations(table, titles),
        *_image_checks(used, splits, root, sheet),
        *_site_checks(used),
    ]


def _splits(
    table: Table,
    samples: pl.DataFrame,
    files: Sequence[Path],
    column: str | None,
    titles: dict[str, str],
) -> list[Published]:
    if files:
        ids = Ids(samples.select("sample", "path", "patient").rows())
        id_headers = [titles[name] for name in ("sample", "path") if name in titles]
        return read_splits(files, ids, column, id_headers, titles["patient"])
    found = splits_in_columns(table, dict(samples.select("row", "sample").rows()), column)
    return [
        Published(name, {role: sorted(set(each)) for role, each in members.items()}, [], "samples")
        for name, members in found.items()
    ]


def _unnamed_relations(table: Table, titles: dict[str, str]) -> Iterator[Check]:
    """Ids that several patients share are a numbering or a leak, and only the user can tell."""
    for name in ("lesion", "field"):
        if name not in titles:
            header = table.header_for(name)
            if table.place(header) is None:
                continue
            if shared := ids_across_patients(_samples(table, titles | {name: header}), name):
                detail = (
                    f'patients share ids in the column "{header}", which was not checked. Unless '
                    f"each patient's are numbered anew, add `--column {name}={header}`"
                )
                yield Check(name, "warn", len(shared), detail)


def _site_checks(samples: pl.DataFrame) -> list[Check]:
    return site_checks(samples.with_columns(component="patient"), ordered=False)


def _open(path: Path, named: dict[str, str]) -> Table:
    def is_header(keys: set[str]) -> bool:
        return any(key in _FOUND_BY_NAME or is_split_header(key, None) for key in keys)

    table = None if named else find_table(path, is_header, partly=True)
    return table or open_table(path, named or {"patient": "patient"}, OPTION_ADVICE, partly=True)


def _samples(table: Table, titles: dict[str, str]) -> pl.DataFrame:
    records = []
    for number, cells in table.named(titles).items():
        for name in ("label", "lesion", "field"):
            if fold(cells.get(name, "")) in NOT_GIVEN:
                del cells[name]
        if NO_ID.fullmatch(fold(cells.get("patient", ""))):
            cells.pop("patient", None)
        if "label" in cells:
            cells["label"] = fold(cells["label"])
        sample = cells.get("sample") or cells.get("path") or f"row {number}"
        records.append(cells | {"sample": sample, "row": number})
    text = dict.fromkeys((*_FOUND_BY_NAME, *RELATIONS), pl.String)
    return pl.from_dicts(records, schema={"row": pl.Int64, **text})


def _patient_checks(samples: pl.DataFrame, splits: list[Published], given: bool) -> list[Check]:
    if not given:
        detail = (
            f"there is no patient column, {_CANNOT_VOUCH}.{OPTION_ADVICE.format(name='patient')}"
        )
        return [Check("patient", "fail", len(samples), detail)]
    missing = samples.filter(pl.col("patient").is_null())["sample"].to_list()
    doubtful = sorted(p for p in set(samples["patient"].drop_nulls()) if fold(p) in NOT_GIVEN)
    unsure = [
        verdict("missing_patients", "fail", missing, f"no patient, {_CANNOT_VOUCH}", "", True),
        verdict("doubtful_patients", "warn", doubtful, "taken as an id, but may mean none", ""),
    ]
    return [
        crossings(samples, splits, "patient"),
        *seen_in_training(samples, splits),
        *(check for check in unsure if check.count),
    ]


def _image_checks(
    samples: pl.DataFrame, splits: list[Published], root: Path | None, sheet: Path | None
) -> list[Check]:
    paths = samples["path"].drop_nulls().unique(maintain_order=True).to_list()
    if not paths:
        return [Check("pixels", "pass", 0, "nothing to check: the table has no `path` column")]
    if root is None:
        return [Check("pixels", "warn", len(paths), "the images were not compared (--no-images)")]
    from bench.splits.image_copies import find_identical, find_similar

    spellings = Spellings()
    files = [root / spellings.on_disk(root, path) for path in paths]
    groups, unreadable = find_identical(files)
    original = {paths[at]: paths[group[0]] for group in groups for at in group}
    number = {path: str(at) for at, path in enumerate(paths)}
    pixels = [number.get(original.get(path, path)) for path in samples["path"]]
    copies = [" = ".join(paths[at] for at in group) for group in groups]
    lost = f"cannot be read in {root} (see --root and --no-images), {_CANNOT_VOUCH}"
    images = verdict(
        "images", "fail", [paths[at] for at in unreadable], lost, "all were read", True
    )
    if len(unreadable) == len(paths):
        return [images]
    passed_over = {*unreadable, *(at for group in groups for at in group[1:])}
    pairs, joined = find_similar(files, passed_over, sheet)
    alike = [joined.get(int(at)) if at else None for at in pixels]
    similar = [f"{paths[first]} ~ {paths[second]}" for first, second in pairs]
    keys = {"pixels": pixels, "near_duplicate": alike}
    keyed = samples.with_columns(pl.Series(name, each, pl.String) for name, each in keys.items())
    return [
        images,
        crossings(keyed, splits, "pixels"),
        verdict("duplicates", "warn", copies, "same pixels", "no two images are the same", True),
        crossings(keyed, splits, "near_duplicate"),
        verdict("similar_images", "warn", similar, "near-duplicates", "none were found", True),
    ]
