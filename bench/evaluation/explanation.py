"""Where a tile model looks, and how that relates to the DAB stain."""

from typing import NamedTuple

import numpy as np

from bench.evaluation.fold_models import FoldModels
from bench.stats.arrays import Flags, Floats, Integers


class TileValues(NamedTuple):
    attention: Floats  # sums to 1
    shown: Floats  # what the map draws and the pointing game ranks
    by_class: Floats | None = None  # [classes, tiles], where the method scores each class


def tile_values(
    models: FoldModels, fold: tuple[int, int], bag: Floats, ordered: bool
) -> TileValues:
    """A mean attends to every tile alike, so its map shows what each tile would predict alone."""
    attention = models.attention(fold, bag)
    if models.head.pooling.options.learned:
        return TileValues(attention, attention)
    alone = models.output(fold, list(bag[:, None])).probabilities
    if ordered:
        return TileValues(attention, alone @ np.arange(alone.shape[1]), alone.T)
    return TileValues(attention, alone[:, models.output(fold, [bag]).predicted[0]], alone.T)


def overlap(values: TileValues, corners: Integers, size: int, dab: Flags) -> dict[str, float]:
    """A tile's attention is spread evenly over its pixels, and it points at its centre."""
    shares = np.array([dab[y : y + size, x : x + size].sum() for x, y in corners]) / size**2
    top = int(values.shown.argmax())
    left, upper = corners[top]
    inside = dab[upper : upper + size, left : left + size]  # without an edge tile's padding
    return {
        "attention_in_dab": float(values.attention @ shares),
        "attention_in_dab_by_chance": float(shares.mean()),
        "pointing_game": float(inside[inside.shape[0] // 2, inside.shape[1] // 2]),
        "top_tile_has_most_dab": float(shares[top] == shares.max() > 0),
    }
