"""What every pooling provides. Every tensor leads with an axis of fits."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import Tensor, nn

from bench.heads.poolings.batch import Batch
from bench.heads.poolings.layers import Blueprint


class Target(NamedTuple):
    # The head's loss of scores `[fits, bags, ..., scorers]`, without their last axis.
    loss: Callable[[Tensor], Tensor]
    side_loss: Callable[[Tensor], Tensor]  # the same, but leaving the link's bias untrained
    labels: Tensor  # [fits, bags, classes]: one-hot, and all 0 for a partial label
    progress: float  # through this stage, from 0 to 1


class TileScores(NamedTuple):
    """Each `[fits, bags, 1 or classes, most]`."""

    shares: Tensor  # of the bag's result; they sum to 1
    scores: Tensor  # what a map shows


class Pooling(nn.Module):
    stages = 1  # each has the solver's full budget
    stackable = True  # several fits can train side by side

    def __init__(self, plan: Blueprint) -> None:
        super().__init__()
        self.options = plan.setting.pooling

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """`[fits, bags, scorers]`."""

    @abstractmethod
    def tile_scores(self, batch: Batch) -> TileScores: ...

    def loss(self, batch: Batch, target: Target) -> Tensor:
        """`[fits, bags]`."""
        return target.loss(self(batch))

    def begin_stage(self, stage: int, training_bags: Iterable[tuple[Batch, Tensor]]) -> None:
        """`training_bags` has each batch with flags `[fits, bags]`, False for a filler."""

    def after_step(self) -> None:
        pass
