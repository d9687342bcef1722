"""The worst errors, with their ids and images. It is the one part that holds patient data."""

import base64
import io
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from bench.board.schema import Rows
from bench.compute.frames import matrix
from bench.images.reading import read_rgb
from bench.images.slides.opening import open_slide, thumbnail_of
from bench.images.sources import FOLDER, Source, tile_names
from bench.spec.errors import BenchError

MOST_ERRORS, SIDE = 24, 384


def worst_errors(predictions: pl.DataFrame, classes: list[str], nominal: bool) -> Rows:
    """By the mean distance over repeats (or the share wrong), then by the label's probability."""
    distance = (pl.col("predicted") - pl.col("label")).abs()
    right = matrix(predictions["probabilities"])[np.arange(len(predictions)), predictions["label"]]
    worst = (
        predictions.with_columns(error=distance.sign() if nominal else distance, probability=right)
        .sort("repeat")
        .group_by("sample", "patient", "label")
        .agg(pl.mean("error", "probability"), "predicted")
        .filter(pl.col("error") > 0)
        .sort("error", "probability", "sample", descending=[True, False, False])
    )
    return [
        row | {"label": classes[row["label"]], "predicted": _votes(row["predicted"], classes)}
        for row in worst.head(MOST_ERRORS).to_dicts()
    ]


def with_pictures(
    errors: Rows, samples: pl.DataFrame, source_of: Callable[[dict[str, Any]], Source]
) -> Rows:
    own = (samples.filter(sample=error["sample"]).row(0, named=True) for error in errors)
    return [
        error | {"picture": _picture(source_of(sample)) if sample["path"] else None}
        for error, sample in zip(errors, own, strict=True)
    ]


def _votes(predicted: list[int], classes: list[str]) -> str:
    counts = Counter(predicted).most_common()
    return ", ".join(classes[k] + f" ×{count}" * (len(predicted) > 1) for k, count in counts)


def _picture(source: Source) -> str | None:
    """As base64 JPEG, without the file's metadata. None where it is not on this machine."""
    try:
        if source.kind == FOLDER:
            tiles = tile_names(source.path)
            image = read_rgb(source.path / tiles[len(tiles) // 2])
        else:
            image = thumbnail_of(source, open_slide(source)).image.convert("RGB")
    except (BenchError, OSError, IndexError):
        return None
    image.thumbnail((SIDE, SIDE))
    image.info, content = {}, io.BytesIO()
    image.save(content, "JPEG", quality=80)
    return base64.b64encode(content.getvalue()).decode()
