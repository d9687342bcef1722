"""Runs an export on new samples, with one encoder and a few bags in memory at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.cohort.rows import Row
from bench.compute.progress import say, track
from bench.evaluation.ensemble import Combined
from bench.exports.description import Encoded, Imported, Measured, Own
from bench.exports.recipes import recipe_of
from bench.exports.storing import Export
from bench.exports.supplies import Entries, imported_entries
from bench.features.bags import Bags, WholeAndTiles
from bench.features.recipe import Listed
from bench.features.spreading import encode_all, likely_crops, open_extractors
from bench.heads.head import Output
from bench.images.sources import Source
from bench.spec.errors import BenchError
from bench.spec.phrases import first_few
from bench.stats.arrays import Floats

BATCH_BYTES, BATCH_BAGS = 64 << 20, 512

Failures = dict[Row, str]


@dataclass(frozen=True)
class Predictor:
    export: Export
    folders: dict[str, Path]  # of imported features, by the name of their set

    def predict(self, rows: Sequence[Row]) -> tuple[dict[Row, Combined], Failures]:
        """Both in the order of `rows`. A sample that fails costs no other."""
        failures = {row: row.problem for row in rows if row.problem}
        outputs = self._outputs(rows, failures)
        for row, own in outputs.items():
            if not all(np.isfinite(each.probabilities).all() for each in own.values()):
                failures[row] = "has features so extreme that its prediction is not finite"
        failures = {row: failures[row] for row in rows if row in failures}
        if not (done := [row for row in rows if row not in failures]):
            return {}, failures
        model = self.export.model
        by_member = ([outputs[row][at] for row in done] for at in range(len(model.members)))
        stacked = [Output._make(map(np.stack, zip(*each, strict=True))) for each in by_member]
        combined = zip(done, *model.combine(stacked), strict=True)
        return {row: Combined(*parts) for row, *parts in combined}, failures

    def _outputs(self, rows: Sequence[Row], failures: Failures) -> dict[Row, dict[int, Output]]:
        """By member. Each feature set is made once, however many members use it."""
        records, members = self.export.description.members, self.export.model.members
        firsts = sorted({each.features[0] for each in records if len(each.features) == 2})
        wholes = {at: dict(self._bags(rows, at, failures)) for at in firsts}
        outputs: dict[Row, dict[int, Output]] = defaultdict(dict)
        for last in sorted({each.features[-1] for each in records}):
            users = [at for at, each in enumerate(records) if each.features[-1] == last]
            found = wholes[last].items() if last in wholes else self._bags(rows, last, failures)
            for batch in _batches(each for each in found if each[0] not in failures):
                for at in users:
                    bags: Bags = list(batch.values())
                    for first in records[at].features[:-1]:
                        bags = WholeAndTiles([wholes[first][row] for row in batch], bags)
                    for row, *parts in zip(batch, *members[at].model.output(bags), strict=True):
                        outputs[row][at] = Output(*parts)
        return outputs

    def _bags(
        self, rows: Sequence[Row], at: int, failures: Failures
    ) -> Iterator[tuple[Row, Floats]]:
        features, bare = self.export.description.feature_sets[at], []
        if not (rows := [row for row in rows if row not in failures]):
            return
        if isinstance(features, Imported):
            entries = imported_entries(rows, features, self.folders.get(features.name))
        else:
            entries = _encoded_entries(rows, features, self.export)
        for row, entry in track(entries, len(rows), "Predicting"):
            if isinstance(entry, BenchError):
                failures[row] = str(entry)
                continue
            if entry.little_tissue:
                bare.append(str(row.sample))
            yield row, entry.features
        if bare:
            say(f"Little or no tissue in {first_few(bare)}. Each is predicted from its best tile.")


def _encoded_entries(
    rows: Sequence[Row], features: Encoded | Measured | Own, export: Export
) -> Entries:
    images: dict[Listed, list[Row]] = defaultdict(list)
    for row in rows:
        mpp = float(row.mpp) if row.mpp else None
        source = Source(Path(str(row.path)).absolute(), str(row.kind), mpp)
        images[Listed(source, str(row.sha256))].append(row)
    recipe = recipe_of(features, export.description.features_method, export.copies)
    crops = likely_crops(images, recipe.view)
    with open_extractors(recipe) as extractors:
        for image, [bag] in encode_all(extractors, recipe, list(images), crops):
            entry = BenchError(bag) if isinstance(bag, str) else bag
            yield from ((row, entry) for row in images[image])


def _batches(bags: Iterable[tuple[Row, Floats]]) -> Iterator[dict[Row, Floats]]:
    batch, size = {}, 0
    for row, bag in bags:
        batch[row], size = bag, size + bag.nbytes
        if size > BATCH_BYTES or len(batch) == BATCH_BAGS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
