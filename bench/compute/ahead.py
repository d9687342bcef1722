"""Keeps a generator working while its reader is busy."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from queue import Queue
from typing import Any

from bench.compute.place import current_place, placed
from bench.compute.threads import Item

MOST_WAITING = 16
_END = object()


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, made on another thread. When the reader leaves, their work is cancelled."""
    made: Queue[Any] = Queue(MOST_WAITING)
    left, outside = threading.Event(), current_place()

    def make() -> None:
        try:
            with placed(is_cancelled=lambda: left.is_set() or outside.is_cancelled()):
                for item in items:
                    made.put(item)
                    if left.is_set():
                        return
        finally:
            made.put(_END)

    with ThreadPoolExecutor(1) as pool:
        making, item = pool.submit(copy_context().run, make), None
        try:
            while (item := made.get()) is not _END:
                yield item
        finally:
            left.set()
            while item is not _END:
                item = made.get()
        making.result()
