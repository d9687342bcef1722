"""Where a tile model looks, and how that relates to the DAB stain."""

from typing import NamedTuple

import numpy as np

from bench.evaluation.fold_models import FoldModels
from bench.heads.fits import Model
from bench.heads.mil.model import BagModel
from bench.stats.arrays import Flags, Floats, Integers


class TileValues(NamedTuple):
    attention: Floats  # sums to 1
    shown: Floats  # what the map draws and the pointing game ranks
    by_class: Floats | None = None  # [classes, tiles], where the method scores each class


def tile_values(
    models: FoldModels, fold: tuple[int, int], bag: Floats, ordered: bool
) -> TileValues:
    """A fixed pooling has no scores, so its map shows what each tile would predict alone."""
    model = models.models[fold]
    predicted = model.output([bag]).predicted[0]
    if isinstance(model, BagModel) and model.setting.pooling.learned:
        shares, scores = model.tile_scores(bag)
        if len(scores) == 1:
            return TileValues(shares[0], scores[0])
        return TileValues(shares[predicted], scores[predicted], scores)
    alone = model.output(list(bag[:, None])).probabilities
    shown = alone @ np.arange(alone.shape[1]) if ordered else alone[:, predicted]
    return TileValues(_fixed_shares(model, bag), shown, alone.T)


def _fixed_shares(model: Model, bag: Floats) -> Floats:
    """Under `max` or `min`, a tile's share is that of the features which it supplies."""
    pooling = model.setting.pooling.name
    if isinstance(model, BagModel):
        return model.tile_scores(bag)[0][0]
    if pooling == "mean":
        return np.full(len(bag), 1 / len(bag))
    supplies = bag == getattr(np, pooling)(bag, 0)
    return (supplies / supplies.sum(0)).mean(1)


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
