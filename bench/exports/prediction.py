"""Runs an export on new samples, with one encoder and a few bags in memory at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from bench.cohort.rows import Row
from bench.compute.progress import say, track
from bench.evaluation.ensemble import Combined
from bench.exports.description import Encoded, Imported, Measured
from bench.exports.extractors import extractor_of
from bench.exports.storing import Export
from bench.exports.supplies import Entries, imported_entries
from bench.features.bags import Bags, WholeAndTiles
from bench.heads.head import Output
from bench.images.sources import Source
from bench.spec.errors import BenchError
from bench.spec.text import first_few
from bench.stats.arrays import Floats

BATCH_BYTES, BATCH_BAGS = 64 << 20, 512

Failures = dict[Row, str]


class Predictor:
    def __init__(self, export: Export, folders: dict[str, Path], failures: Failures) -> None:
        """`folders` hold the imported features. A sample that fails is added to `failures`."""
        self._export, self._folders, self._failures = export, folders, failures

    def predict(self, rows: Sequence[Row]) -> dict[Row, Combined]:
        """In the order of `rows`, without those that failed."""
        records, model = self._export.description.members, self._export.model
        firsts = sorted({each.features[0] for each in records if len(each.features) == 2})
        wholes = {at: dict(self._bags(rows, at)) for at in firsts}
        outputs: dict[Row, dict[int, Output]] = defaultdict(dict)
        for last in sorted({each.features[-1] for each in records}):
            users = [at for at, each in enumerate(records) if each.features[-1] == last]
            found = wholes[last].items() if last in wholes else self._bags(rows, last)
            for batch in _batches(each for each in found if each[0] not in self._failures):
                for at in users:
                    bags: Bags = list(batch.values())
                    for first in records[at].features[:-1]:
                        bags = WholeAndTiles([wholes[first][row] for row in batch], bags)
                    output = model.members[at].model.output(bags)
                    for row, *parts in zip(batch, *output, strict=True):
                        outputs[row][at] = Output(*parts)
        for row, own in outputs.items():
            if not all(np.isfinite(each.probabilities).all() for each in own.values()):
                self._failures[row] = "has features so extreme that its prediction is not finite"
        if not (done := [row for row in rows if row not in self._failures]):
            return {}
        by_member = ([outputs[row][at] for row in done] for at in range(len(records)))
        stacked = [Output._make(map(np.stack, zip(*each, strict=True))) for each in by_member]
        combined = zip(done, *model.combine(stacked), strict=True)
        return {row: Combined(*parts) for row, *parts in combined}

    def _bags(self, rows: Sequence[Row], at: int) -> Iterator[tuple[Row, Floats]]:
        features, bare = self._export.description.feature_sets[at], []
        if not (rows := [row for row in rows if row not in self._failures]):
            return
        if isinstance(features, Imported):
            entries = imported_entries(rows, features, self._folders.get(features.name))
        else:
            entries = _encoded_entries(rows, features)
        for row, entry in track(entries, len(rows), "Predicting"):
            if isinstance(entry, BenchError):
                self._failures[row] = str(entry)
                continue
            if entry.little_tissue:
                bare.append(str(row.sample))
            yield row, entry.features
        if bare:
            say(f"Little or no tissue in {first_few(bare)}. Each is predicted from its best tile.")


def _encoded_entries(rows: Sequence[Row], features: Encoded | Measured) -> Entries:
    sources: dict[Source, list[Row]] = defaultdict(list)
    for row in rows:
        mpp = float(row.mpp) if row.mpp else None
        sources[Source(Path(str(row.path)), str(row.kind), mpp)].append(row)
    for source, entry in extractor_of(features).extract(sources, features.view, None):
        yield from ((row, entry) for row in sources[source])


def _batches(bags: Iterable[tuple[Row, Floats]]) -> Iterator[dict[Row, Floats]]:
    batch, size = {}, 0
    for row, bag in bags:
        batch[row], size = bag, size + bag.nbytes
        if size > BATCH_BYTES or len(batch) == BATCH_BAGS:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
