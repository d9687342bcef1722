"""What every trainer provides, and how its stacks of fits reach the devices."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import torch

from bench.compute.devices import device_with_float64, free_bytes, in_streams, on_one_core
from bench.compute.executor import Executor
from bench.compute.progress import track
from bench.compute.shares import one_turn, whole_device
from bench.compute.threads import core_count
from bench.heads.fits import Fit, Fitted

# Beyond this, threads would wait for Python.
MOST_STREAMS = 16
# Fits that train side by side, each under its place in the list that was asked for.
Stack = dict[int, Fit]


class Trainer(ABC):
    """A stack trains on one core, so its result is the same on a machine of any size."""

    # One stack at a time has all the cores instead, and its rounding then depends on their number.
    alone = False

    @abstractmethod
    def stacks(self, fits: Sequence[Fit]) -> Iterable[list[int]]:
        """Places in `fits`. They depend on no label, and not on the cores, GPUs or workers."""

    @abstractmethod
    def train_stack(self, fits: list[Fit]) -> Iterable[Fitted]: ...

    @abstractmethod
    def bytes_for(self, fits: list[Fit]) -> int:
        """Roughly, while this stack trains."""

    def __call__(self, fits: Sequence[Fit]) -> list[Fitted]:
        """On this thread's device."""
        stacks = [{at: fits[at] for at in stack} for stack in self.stacks(fits)]
        return in_order(_flat(_train(self, stacks), len(stacks)))


class SpreadTrainer:
    """The same as calling the trainer, on all of an executor's devices."""

    def __init__(self, executor: Executor[Trainer]) -> None:
        self._executor = executor

    def __call__(self, fits: Sequence[Fit]) -> list[Fitted]:
        return in_order(self.as_finished(fits))

    def as_finished(self, fits: Sequence[Fit]) -> Iterator[tuple[int, Fitted]]:
        # A device lays the stacks out, since they follow its kind and the features that it holds.
        [(places, alone)] = self._executor.run(_lay_out, [fits])
        stacks = [{at: fits[at] for at in stack} for stack in places]
        load = whole_device if alone else one_turn
        return _flat(self._executor.run(_train, stacks, load), len(stacks))


def in_order(fitted: Iterable[tuple[int, Fitted]]) -> list[Fitted]:
    return [each for _, each in sorted(fitted, key=lambda pair: pair[0])]


def _flat(stacks: Iterable[dict[int, Fitted]], count: int) -> Iterator[tuple[int, Fitted]]:
    for stack in track(stacks, count, "Fitting"):
        yield from stack.items()


def _lay_out(
    trainer: Trainer, lists: Sequence[Sequence[Fit]]
) -> list[tuple[list[list[int]], bool]]:
    return [(list(trainer.stacks(fits)), trainer.alone) for fits in lists]


def _train(trainer: Trainer, stacks: Sequence[Stack]) -> Iterator[dict[int, Fitted]]:
    def timed(stack: Stack) -> dict[int, Fitted]:
        start, fitted = time.perf_counter(), list(trainer.train_stack([*stack.values()]))
        seconds = (time.perf_counter() - start) / len(stack)
        return {at: one._replace(seconds=seconds) for at, one in zip(stack, fitted, strict=True)}

    def on_its_core(stack: Stack) -> dict[int, Fitted]:
        with on_one_core():
            return timed(stack)

    device = device_with_float64()
    if trainer.alone or device.type != "cpu":
        return map(timed, stacks)
    streams = _streams(trainer, stacks, device)
    # Only the main thread hears Ctrl-C, so a lone stream runs there.
    return in_streams(timed, stacks, streams) if streams > 1 else map(on_its_core, stacks)


def _streams(trainer: Trainer, stacks: Sequence[Stack], device: torch.device) -> int:
    streams = min(core_count(), len(stacks), MOST_STREAMS)
    if streams <= 2:
        return streams
    largest = max(trainer.bytes_for([*stack.values()]) for stack in stacks)
    return min(streams, max(2, free_bytes(device) // 2 // largest))
