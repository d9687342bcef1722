"""A user's own head: which kind it is, and whether it can train."""

import inspect
from collections.abc import Callable
from typing import Literal, NamedTuple

from bench.compute.plugins.code import Code
from bench.features.bags import Bags
from bench.heads.estimators import build_estimator
from bench.heads.links.base import Link
from bench.heads.links.own import OwnLink
from bench.spec.candidate import Candidate


class OwnHead(NamedTuple):
    code: Code
    scored_bags: Callable[[], Bags]  # on which a stored estimator is fitted again


def kind_of(code: Code) -> tuple[Literal["link", "estimator"], bool]:
    """And whether it needs ordered classes."""
    found = code.load()
    if isinstance(found, Link):
        raise code.fault("this is an instance of a link. Name its class.")
    is_link = inspect.isclass(found) and issubclass(found, Link)
    return "link" if is_link else "estimator", bool(getattr(found, "needs_order", False))


def check_head(code: Code, candidate: Candidate, classes: int) -> None:
    """Before any features are extracted for it."""
    if candidate.is_estimator:
        build_estimator(code, candidate.settings[0].options(), 0)
    else:
        OwnLink(classes, code).check()
