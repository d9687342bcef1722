"""The H-DAB baseline: a few stain measurements of a field or a tile, without resizing."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from bench.features.crops import End, stream_crops
from bench.features.store import Entry
from bench.images.sources import Source
from bench.images.stains import Stains
from bench.images.views import Perturb
from bench.spec.candidate import HDAB
from bench.spec.errors import BenchError
from bench.spec.masks import Masks
from bench.spec.view import View
from bench.stats.arrays import Floats

# Stained nuclei closer than twice this many pixels count as one run.
REACH = 2
WIDTH = 13


def describe(image: Image.Image, masks: Masks) -> dict[str, float]:
    """Densities are over tissue. Areas are shares of the image. With no tissue, all are 0."""
    from scipy import ndimage

    stains = Stains(image, masks)
    dab, blue = (
        amount[stains.tissue].clip(0) if stains.tissue.any() else np.zeros(1)
        for amount in (stains.dab, stains.haematoxylin)
    )
    stained = stains.dab_mask
    runs, count = ndimage.label(ndimage.maximum_filter(stained, 2 * REACH + 1))
    areas = np.bincount(runs[stained], minlength=1)
    box = ndimage.find_objects(runs)[areas.argmax() - 1] if count else (slice(0, 0),) * 2
    shares = np.histogram(dab.clip(0, 2), 32, (0, 2))[0] / len(dab)
    measures = {
        "tissue_fraction": stains.tissue.mean(),
        "dab_mean": dab.mean(),
        "dab_sd": dab.std(),
        **dict(
            zip(("dab_p50", "dab_p90", "dab_p99"), np.percentile(dab, [50, 90, 99]), strict=True)
        ),
        "dab_to_haematoxylin": dab.mean() / (blue.mean() + 0.01),
        "dab_entropy": -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(),
        "components": np.log1p(count),
        "largest_area": areas.max() / stained.size,
        "largest_extent": math.hypot(*(side.stop - side.start for side in box))
        / np.hypot(*image.size),
        "stained_share_of_tissue": stained.sum() / max(stains.tissue.sum(), 1),
        "stain_burden": stains.dab[stained].sum() / stained.size,
    }
    return {name: float(value) for name, value in measures.items()}


@dataclass(frozen=True)
class HdabExtractor:
    masks: Masks
    name: str = HDAB
    precision: str = "float32"

    def description(self) -> dict[str, Any]:
        return {"name": self.name, **self.masks.model_dump()}

    def what_changes_features(self) -> dict[str, Any]:
        return self.description()

    def extract(
        self, sources: Iterable[Source], view: View, perturb: Perturb | None
    ) -> Iterator[tuple[Source, Entry | BenchError]]:
        def measure(part: Image.Image) -> Floats:
            return np.array(list(describe(part, self.masks).values()), np.float32)

        bag: list[Floats] = []
        for item in stream_crops(sources, view, measure, perturb):
            if isinstance(item, End):
                yield item.source, item.entry(bag)
                bag = []
            else:
                bag.append(item)
