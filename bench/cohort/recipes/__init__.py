"""Public collections, whose labels and patients are in their file names."""

from collections.abc import Callable

from bench.cohort.files import is_image
from bench.cohort.recipes import ebhi, tp53
from bench.cohort.rows import Row

RECIPES: dict[str, Callable[[list[str]], list[Row]]] = {
    "demo": tp53.read_names,
    "tp53": tp53.read_names,
    "ebhi": ebhi.read_names,
}


def recipe_rows(recipe: str, paths: list[str]) -> list[Row]:
    """One row for every file."""
    others = [
        Row(path, path, path, excluded="not an image") for path in paths if not is_image(path)
    ]
    return RECIPES[recipe]([path for path in paths if is_image(path)]) + others
