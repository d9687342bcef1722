"""The heads and poolings by name. Their code loads on use, so checking a name needs no torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from bench.heads.links.base import Link


class Head(NamedTuple):
    code: str
    needs_order: bool


class Pooling(NamedTuple):
    code: str
    learned: bool


HEADS = {
    "softmax": Head("bench.heads.links.softmax:Softmax", needs_order=False),
    "coral": Head("bench.heads.links.coral:Coral", needs_order=True),
    "corn": Head("bench.heads.links.corn:Corn", needs_order=True),
    "proportional-odds": Head(
        "bench.heads.links.proportional_odds:ProportionalOdds", needs_order=True
    ),
}
POOLINGS = {"mean": Pooling("bench.heads.poolings:mean", learned=False)}


def make_link(head: str, classes: int) -> "Link":
    return resolve_name(HEADS[head].code)(classes)
