"""The executor on one machine, with a thread for each device. A cluster's worker runs it too."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from bench.compute.place import current_place, placed, stop_if_cancelled
from bench.compute.shares import Hardware, Load, Shares, one_turn
from bench.compute.threads import Item, Result

State = TypeVar("State")


class Machine(Generic[State]):
    def __init__(self, prepare: Callable[[], State], gpus: bool = True) -> None:
        self._prepare, self._gpus = prepare, gpus
        self._states: dict[str, State] = {}
        self._closed = False

    def run(
        self,
        work: Callable[[State, Sequence[Item]], Iterable[Result]],
        items: Sequence[Item],
        load: Load[Item] = one_turn,
    ) -> Iterator[Result]:
        if not items:
            return iter(())
        hardware = Hardware.here(self._gpus)
        if len(hardware.devices) == 1:  # in the caller's thread, which hears Ctrl-C
            return iter(work(self._state_on(hardware.devices[0]), items))
        return self._on_every_device(work, Shares(items, load), hardware)

    def device_count(self) -> int:
        return len(Hardware.here(self._gpus).devices)

    def close(self) -> None:
        """Leaves the memory as it found it, since the process may go on to another stage."""
        self._closed = True
        while self._states:
            getattr(self._states.popitem()[1], "close", lambda: None)()
        if "torch" in sys.modules:
            from bench.compute.devices import release_gpus

            release_gpus()

    def _state_on(self, device: str) -> State:
        if device not in self._states:
            self._states[device] = self._prepare()
        return self._states[device]

    def _on_every_device(
        self,
        work: Callable[[State, Sequence[Item]], Iterable[Result]],
        shares: Shares[Item],
        hardware: Hardware,
    ) -> Iterator[Result]:
        results: SimpleQueue[Any] = SimpleQueue()
        dealing, over, outside = threading.Lock(), threading.Event(), current_place()
        all_prepared = threading.Barrier(len(hardware.devices))

        def next_share() -> list[Item]:
            with dealing:
                return shares.take(hardware, len(hardware.devices))

        def is_cancelled() -> bool:
            return over.is_set() or self._closed or outside.is_cancelled()

        def serve(device: str, share: list[Item]) -> None:
            with placed(device=device, cores=hardware.cores_a_device, is_cancelled=is_cancelled):
                try:
                    if share:
                        self._state_on(device)
                finally:
                    # Loading may trace a model, which diverts the calls of every thread's modules.
                    all_prepared.wait()
                while share:
                    stop_if_cancelled()
                    for result in work(self._state_on(device), share):
                        results.put(result)
                    share = next_share()

        first = {device: next_share() for device in hardware.devices}
        with ThreadPoolExecutor(len(first)) as pool:
            try:
                for device, share in first.items():
                    serving = pool.submit(copy_context().run, serve, device, share)
                    serving.add_done_callback(results.put)
                for _ in first:
                    while not isinstance(result := results.get(), Future):
                        yield result
                    result.result()
            finally:
                over.set()
                all_prepared.abort()
