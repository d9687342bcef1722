"""The inventory's search for near-duplicates. It runs only when the set of images has changed."""

from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from bench.cohort.manifest import reason_to_exclude
from bench.cohort.near_duplicates import FOUND, JOINED, MATCH, name_pairs, unexpected
from bench.cohort.rows import Row
from bench.compute.files import digest, read_json, write_json
from bench.compute.frames import frame_notes, read_frame, write_frame
from bench.compute.progress import say
from bench.images.sources import FIELD
from bench.spec.params import Cohort
from bench.spec.phrases import counted
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS


def search_copies(workspace: Workspace, cohort: Cohort, rows: list[Row]) -> list[tuple[str, str]]:
    """Stores the pairs and their sheet. Returns the pixel hashes of those to be joined."""
    used = [row for row in rows if row.path and not reason_to_exclude(row, cohort)]
    if any(row.problem for row in used):
        return []  # the manifest is about to refuse them, which should not wait for a search
    root = workspace.image_root(cohort)
    paths = {row.pixels: str(row.path) for row in used if row.kind == FIELD and row.pixels}
    # With no problem above, either every image is here or, as in a clone, none is.
    here = all((root / path).exists() for path in islice(paths.values(), 1))

    wanted, stored = digest([METHODS["copies"], sorted(paths)]), workspace.found_copies
    if here and not (stored.exists() and frame_notes(stored)["search"] == wanted):
        write_frame(stored, _search(workspace, root, paths), {"search": wanted})
    if not stored.exists():
        return []  # which the audit reports
    pairs = name_pairs(read_frame(stored), rows, cohort)
    write_frame(workspace.copy_pairs, pairs)

    shown = unexpected(pairs)
    drawn = read_json(workspace.copy_record)["sheet"] if workspace.copy_record.exists() else None
    sheet = digest(shown.write_csv()) if len(shown) else None
    if here and sheet != drawn:
        _draw(workspace, shown, root, paths)
        drawn = sheet
    others = sum(row.kind != FIELD for row in used)
    write_json(workspace.copy_record, {"fields": len(paths), "others": others, "sheet": drawn})
    return pairs.filter(status=JOINED).select("pixels", "other_pixels").sort(pl.all()).rows()


def _search(workspace: Workspace, root: Path, paths: dict[str, str]) -> pl.DataFrame:
    records: list[tuple[Any, ...]] = []
    if len(paths) > 1:
        from bench.images.copies.search import find_cached

        say(f"Searching {counted(len(paths), 'image')} for near-duplicates.")
        files = {pixels: root / path for pixels, path in paths.items()}
        pairs = find_cached(files, workspace.signatures(METHODS["copies"]))
        records = [(pair.first, pair.second, *pair.match) for pair in pairs]
    return pl.DataFrame(records, schema=FOUND, orient="row")


def _draw(workspace: Workspace, pairs: pl.DataFrame, root: Path, paths: dict[str, str]) -> None:
    from bench.images.copies.confirmation import Match
    from bench.images.copies.sheet import MOST_SHOWN, Shown, draw_sheet

    shown = [
        Shown(
            (root / paths[pair["pixels"]], root / paths[pair["other_pixels"]]),
            (f"{pair['patient']}: {pair['sample']}", f"{pair['other_patient']}: {pair['other']}"),
            Match(*(pair[name] for name in MATCH)),
        )
        for pair in pairs.head(MOST_SHOWN).iter_rows(named=True)
    ]
    draw_sheet(shown, workspace.copies)
