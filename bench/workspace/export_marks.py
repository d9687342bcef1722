"""What an export keeps of its training samples, to recognise them later."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import polars as pl

from bench.compute.files import digest
from bench.compute.progress import say
from bench.exports.marks import Marks, bag_digests
from bench.exports.outlines import Outlines
from bench.features.store import FeatureStore
from bench.images.copies.cache import SignatureCache
from bench.images.copies.search import add_signatures
from bench.images.copies.signatures import Signature
from bench.images.sources import FIELD
from bench.spec.phrases import counted
from bench.workspace.layout import Workspace
from bench.workspace.methods import METHODS
from bench.workspace.stages.splits import Audited


def training_marks(
    workspace: Workspace, audited: Audited, root: Path, imported: list[str]
) -> Marks:
    """Of every row of the training patients, so of a field's other focuses too."""
    trained = pl.col("component").is_in(audited.samples["component"].to_list())
    rows = audited.manifest.filter(trained, pl.col("status") != "excluded")
    contents = [*rows["sha256"].drop_nulls(), *rows["pixels"].drop_nulls()]
    for store in map(FeatureStore, map(workspace.feature_folder, imported)):
        bags = store.bags(sorted(store.keys().keys() & set(rows["sample"])))
        contents += [each for bag in bags for each in bag_digests(bag)]
    salt = digest(["salt", audited.split_hash])[:32]  # so that an export can be reproduced
    outlines = Outlines.of(_signatures(workspace, root, rows.filter(kind=FIELD)))
    return Marks.of(salt, rows["patient"], contents, outlines)


def _signatures(
    workspace: Workspace, root: Path, fields: pl.DataFrame
) -> Iterator[tuple[str, Signature]]:
    """Each with its component."""
    files = {pixels: root / path for pixels, path in fields["pixels", "path"].rows()}
    with closing(SignatureCache(workspace.signatures(METHODS["copies"]))) as cache:
        new = {key: file for key, file in files.items() if key not in cache}
        here = {key: file for key, file in new.items() if file.is_file()}
        if absent := len(new) - len(here):
            say(
                f"Not found: {counted(absent, 'image')}. `bench predict` will recognise their "
                "exact copies alone."
            )
        add_signatures(here, cache)
        owned = fields["component", "pixels"].rows()
        yield from ((component, cache[key]) for component, key in owned if key in cache)
