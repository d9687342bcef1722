"""What a trainer is asked for, and what it gives back."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

from bench.compute.devices import in_streams
from bench.compute.progress import track
from bench.features.bags import Bags
from bench.heads.head import Output
from bench.spec.grid import Setting
from bench.splits.folds import Partition


class Model(Protocol):
    @property
    def setting(self) -> Setting: ...

    def output(self, bags: Bags) -> Output: ...

    def tensors(self) -> dict[str, Tensor]: ...


class Fit(NamedTuple):
    partition: Partition
    setting: Setting
    keep_model: bool = True
    seed: int = 0  # for a network's first weights and its order of bags
    watch: bool = False  # also predict the held-out rows along the way, for a learning curve


class Fitted(NamedTuple):
    output: Output  # for the held-out rows
    model: Model | None
    converged: bool
    steps: int
    losses: Sequence[float] = ()  # on the training bags, for each epoch
    watched: dict[int, Output] = {}  # by epoch, from 1
    seconds: float = 0  # its equal share of the time that its stack took


Train = Callable[[Sequence[Fit]], list[Fitted]]


def train_stacks(
    train: Callable[[list[int]], Iterable[Fitted]], stacks: list[list[int]], streams: int
) -> list[Fitted]:
    """Each stack lists the indices of some fits. The results are in the order of the indices."""

    def by_index(stack: list[int]) -> dict[int, Fitted]:
        start, fitted = time.perf_counter(), list(train(stack))
        seconds = (time.perf_counter() - start) / len(stack)
        return {at: one._replace(seconds=seconds) for at, one in zip(stack, fitted, strict=True)}

    results: dict[int, Fitted] = {}
    streams = min(streams, len(stacks))
    # Only the main thread hears Ctrl-C, so a lone stream runs there.
    trained = in_streams(by_index, stacks, streams) if streams > 1 else map(by_index, stacks)
    for fitted in track(trained, len(stacks), "Fitting"):
        results |= fitted
    return [results[index] for index in sorted(results)]
