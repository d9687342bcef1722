"""The heads by name. Their code loads on use, so checking a name needs no torch."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from bench.heads.links.base import Link


class HeadRecord(NamedTuple):
    code: str
    needs_order: bool


HEADS = {
    "softmax": HeadRecord("bench.heads.links.softmax:Softmax", needs_order=False),
    "coral": HeadRecord("bench.heads.links.coral:Coral", needs_order=True),
    "corn": HeadRecord("bench.heads.links.corn:Corn", needs_order=True),
    "proportional-odds": HeadRecord(
        "bench.heads.links.proportional_odds:ProportionalOdds", needs_order=True
    ),
}


def needs_order(head: str, pin: dict[str, Any] | None = None) -> bool:
    """A user's own head says so in its pin."""
    return pin["needs_order"] if pin else HEADS[head].needs_order


def make_link(head: str, classes: int) -> "Link":
    return resolve_name(HEADS[head].code)(classes)
