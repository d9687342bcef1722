"""Keywords and numbers of a settings file, as people type them."""

import re
from typing import Annotated, Any, Literal, get_args, get_origin

from bench.spec.decimals import read_decimals
from bench.spec.text import plain_number


def as_meant(given: Any, annotation: Any) -> Any:
    """`Site` as `site`, and `0,95` or `95%` as `0.95`, where the setting takes such a value."""
    if not isinstance(given, str):
        return given
    kinds = _kinds(annotation)
    if (word := given.strip().lower()) in kinds:
        return word
    if str in kinds or not kinds & {int, float}:
        return given
    text = plain_number(given)
    if float not in kinds and re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text):
        return text.replace(",", "")
    bare = text.removesuffix("%") if float in kinds else text
    meanings = read_decimals([bare], doubt_points=float not in kinds)[bare]
    if len(meanings) > 1:
        low, high = sorted(meanings)
        raise ValueError(f'"{given}" may be {low.normalize():f} or {high}. Write one of these.')
    if not meanings:
        return given
    number = meanings.pop() / (100 if bare != text else 1)
    return f"{number:f}"


def listed(given: Any) -> list[Any]:
    """Values typed without their brackets, as in `head: softmax, coral`."""
    if isinstance(given, list):
        return given
    if not isinstance(given, str) or re.fullmatch(r"0,\d+", given):
        return [given]
    if re.fullmatch(r"\d+,\d+", given):
        raise ValueError(f'"{given}" may be one value or two. Put the values in brackets.')
    return re.split(r",\s+" if ", " in given else ",", given)


def _kinds(annotation: Any) -> frozenset[Any]:
    """The types and the keywords that an annotation allows for one value."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return frozenset(members)
    if origin in (list, tuple, dict):
        return frozenset()
    if origin is Annotated:
        return _kinds(members[0])
    return frozenset().union(*map(_kinds, members)) if members else frozenset([annotation])
