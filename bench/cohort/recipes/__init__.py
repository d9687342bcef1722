"""Public collections, whose labels and patients are in their file names or in their own table."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from bench.cohort.recipes import bracs, ebhi, tp53, ubc_ocean
from bench.cohort.rows import Row
from bench.images.sources import is_image
from bench.spec.errors import BenchError
from bench.spec.params import Cohort
from bench.spec.phrases import first_few


class TableRecipe(NamedTuple):
    table: str  # its name in the root
    read_rows: Callable[[Path, list[str], Cohort], list[Row]]  # given the files under the root


RECIPES: dict[str, Callable[[list[str]], list[Row]]] = {
    "demo": tp53.read_names,
    "tp53": tp53.read_names,
    "ebhi": ebhi.read_names,
}
TABLE_RECIPES = {
    "ubc-ocean": TableRecipe("train.csv", ubc_ocean.read_rows),
    "bracs": TableRecipe("BRACS.xlsx", bracs.read_rows),
}


def recipe_rows(recipe: str, paths: list[str]) -> list[Row]:
    """One row for every file."""
    # Python marks the bytes that are not UTF-8 with these code points.
    if garbled := [ascii(path) for path in paths if re.search("[\udc80-\udcff]", path)]:
        raise BenchError(f"The names {first_few(garbled)} are not UTF-8. Rename these files.")
    others = [
        Row(path, path, path, excluded="not an image") for path in paths if not is_image(path)
    ]
    return RECIPES[recipe]([path for path in paths if is_image(path)]) + others


def stored_table(cohort: Cohort) -> str | None:
    """The cohort's table, relative to the workspace; None where file names say everything."""
    recipe = TABLE_RECIPES.get(cohort.recipe or "")
    return f"{cohort.root}/{recipe.table}" if recipe else cohort.table
