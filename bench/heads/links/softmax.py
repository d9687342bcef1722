"""Softmax: p = softmax(Wz + b), with cross-entropy."""

from torch import Tensor
from torch.nn.functional import pad

from bench.heads.links.base import Link


class Softmax(Link):
    """Two classes share one weight vector, so that C means what it does in logistic regression."""

    @property
    def scorers(self) -> int:
        return 1 if self.classes == 2 else self.classes

    def initial_bias(self, prior: Tensor) -> Tensor:
        return prior[..., 1:].logit() if self.classes == 2 else prior.log()

    def logits(self, scores: Tensor, bias: Tensor) -> Tensor:
        logits = super().logits(scores, bias)
        return pad(logits, (0, 0, 1, 0)) if self.classes == 2 else logits

    def log_probabilities(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(-2)

    def predict(self, logits: Tensor) -> Tensor:
        return logits.argmax(-2)
