"""What the running work may use. Threads that it starts through `threaded_map` inherit it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple


class Place(NamedTuple):
    cores: int | None = None  # None: all that the process has
    device: str | None = None  # None: the machine's first
    is_cancelled: Callable[[], bool] = lambda: False


class Cancelled(BaseException):
    """Ctrl-C, for work on a thread or a machine that cannot hear it."""


_PLACE = ContextVar("place", default=Place())  # noqa: B039 (a tuple cannot change)
current_place = _PLACE.get


@contextmanager
def placed(**changes: Any) -> Iterator[None]:
    token = _PLACE.set(current_place()._replace(**changes))
    try:
        yield
    finally:
        _PLACE.reset(token)


def stop_if_cancelled() -> None:
    if current_place().is_cancelled():
        raise Cancelled
