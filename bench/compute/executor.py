"""The one way in which heavy work runs: on this machine's devices, or on a cluster's workers."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Protocol, TypeVar

from bench.compute.machine import Machine, State
from bench.compute.shares import Hardware, Load, common_precision, one_turn
from bench.compute.threads import Item, Result

SCHEDULER = "BENCH_SCHEDULER"
Prepared = TypeVar("Prepared", covariant=True)


class Executor(Protocol[Prepared]):
    def run(
        self,
        work: Callable[[Prepared, Sequence[Item]], Iterable[Result]],
        items: Sequence[Item],
        load: Load[Item] = one_turn,
    ) -> Iterator[Result]:
        """What `work` gives for shares of `items`, in any order. A lone device's share is all.

        An item's result must not depend on its share, and `work` must write no output: it may
        run twice, or still be stopping after the caller has ended.
        """
        ...

    def device_count(self) -> int: ...

    def close(self) -> None: ...


def scheduler_address() -> str | None:
    return os.environ.get(SCHEDULER, "").strip() or None


def open_executor(prepare: Callable[[], State], gpus: bool = True) -> closing[Executor[State]]:
    """`prepare` loads a model or features, once on each device that gets work.

    If what it gives has a `close`, that is called at the end.
    """
    executor: Executor[State] = Machine(prepare, gpus)
    if address := scheduler_address():
        from bench.compute.cluster.jobs import ClusterJob

        executor = ClusterJob(address, prepare, gpus)
    return closing(executor)


def precision_for_new_features() -> str:
    """The fastest that every device has, where the work will run."""
    if address := scheduler_address():
        from bench.compute.cluster.workers import Workers

        with closing(Workers(address)) as workers:
            return common_precision([each.precision for each in workers.present().values()])
    return Hardware.here().precision
