"""What a trainer is asked for, and what it gives back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from torch import Tensor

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
