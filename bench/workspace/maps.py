"""One sample's maps and measurements, from the models that never saw it."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bench.compute.frames import write_frame
from bench.evaluation.explanation import TileValues, overlap
from bench.features.grounds import folder_ground, slide_ground
from bench.features.store import Places
from bench.images.overlay import Ground, draw_class_maps, draw_map
from bench.images.reading import read_rgb
from bench.images.sources import FOLDER, Source, content_digest
from bench.images.stains import Stains
from bench.spec.errors import BenchError
from bench.spec.masks import Masks
from bench.spec.params import Cohort
from bench.spec.view import View
from bench.stats.arrays import Flags

Measures = list[dict[str, Any]]  # one for each repeat


class SampleMaps:
    def __init__(
        self,
        cohort: Cohort,
        sample: dict[str, Any],
        number: int,
        predicted: list[int],
        values: list[TileValues],
    ) -> None:
        """`predicted` and `values` have one item for each repeat. The maps show their mean."""
        self._classes, self._sha256, self._values = cohort.classes, sample["sha256"], values
        self._stem = f"{number:04}-{re.sub(r'[^A-Za-z0-9_+-]+', '-', sample['sample'])[-100:]}"
        self.file = f"{self._stem}.jpg"
        self._note = "Synthetic. " * cohort.synthetic
        called = ", ".join(cohort.classes[k] for k in predicted)
        self._truth = f"{self._note}{cohort.classes[sample['label']]}, predicted {called}."
        attends = np.array_equal(values[0].shown, values[0].attention)
        self._what = f"Colour: {'attention' if attends else 'tile score'}."
        self._shown = np.mean([each.shown for each in values], axis=0)
        by_class = [each.by_class for each in values if each.by_class is not None]
        self._by_class = np.mean(by_class, axis=0) if by_class else None

    def of_field(
        self, source: Source, places: Places, side: int, masks: Masks, folder: Path | None
    ) -> Measures:
        """Measures against the DAB stain, and draws if given a folder."""
        self._require(source)
        stains = Stains(read_rgb(source.path), masks)
        if folder:
            self._draw(Ground(stains.image, places.corners, side), folder, stains.dab_mask)
        return [
            {"attention": each.attention.tolist(), "corners": places.corners.tolist()}
            | overlap(each, places.corners, side, stains.dab_mask)
            for each in self._values
        ]

    def of_slide(
        self, source: Source, places: Places | None, view: View, folder: Path | None
    ) -> Measures:
        """A slide has too many tiles for a row of one table, so they get a file of their own."""
        if folder:
            self._require(source)
            if places and source.kind != FOLDER:
                ground = slide_ground(source, places)
            else:
                ground = folder_ground(source, view, places)
            self._draw(ground, folder)
            write_frame(folder / "tiles" / f"{self._stem}.parquet", self._tile_table(places))
        tiles = len(self._shown)
        tenth = math.ceil(tiles / 10)
        return [
            {
                "tiles": tiles,
                "top_tile": int(each.shown.argmax()),
                "attention_in_top_tenth": float(np.sort(each.attention)[-tenth:].sum()),
                "attention_in_top_tenth_by_chance": tenth / tiles,
            }
            for each in self._values
        ]

    def _require(self, source: Source) -> None:
        if not source.path.exists() or content_digest(source.path) != self._sha256:
            raise BenchError("is missing or has changed, and a map needs it. Restore it")

    def _draw(self, ground: Ground, folder: Path, mask: Flags | None = None) -> None:
        picture = draw_map(ground, self._shown, (self._truth, self._what), mask)
        picture.save(folder / self.file, quality=90)
        if self._by_class is not None:
            captions = [f"{self._note}Score for {name}" for name in self._classes]
            (folder / "classes").mkdir(exist_ok=True)
            picture = draw_class_maps(ground, self._by_class, captions)
            picture.save(folder / "classes" / self.file, quality=90)

    def _tile_table(self, places: Places | None) -> pl.DataFrame:
        columns = {"x": places.corners[:, 0], "y": places.corners[:, 1]} if places else {}
        columns["shown"] = self._shown
        if self._by_class is not None:
            columns |= {
                f"score_{c}": row for c, row in zip(self._classes, self._by_class, strict=True)
            }
        return pl.DataFrame(columns)
