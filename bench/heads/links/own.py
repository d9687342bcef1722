"""A user's link, whose errors name it, and the checks that it must pass before it trains."""

from typing import Any

import torch
from torch import Tensor

from bench.compute.plugins.code import Code
from bench.heads.links.base import Link

_FITS, _SAMPLES = (7, 2), 11


class OwnLink(Link):
    def __init__(self, classes: int, code: Code) -> None:
        super().__init__(classes)
        self._code = code
        with code.blamed():
            self._link: Link = code.load()(classes)

    def __reduce__(self) -> tuple[Any, ...]:
        return OwnLink, (self.classes, self._code)

    def _call(self, method: str, *tensors: Tensor) -> Tensor:
        with self._code.blamed():
            result = getattr(self._link, method)(*tensors)
        if not isinstance(result, Tensor):
            raise self._code.fault(f"`{method}` gives a {type(result).__name__}. Return a tensor.")
        return result

    @property
    def scorers(self) -> int:
        with self._code.blamed():
            return self._link.scorers

    def initial_bias(self, prior: Tensor) -> Tensor:
        return self._call("initial_bias", prior)

    def logits(self, scores: Tensor, bias: Tensor) -> Tensor:
        return self._call("logits", scores, bias)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        return self._call("log_probabilities", logits)

    def predict(self, logits: Tensor) -> Tensor:
        return self._call("predict", logits)

    def sample_losses(self, logits: Tensor, allowed: Tensor) -> Tensor:
        return self._call("sample_losses", logits, allowed)

    def loss_terms(self, allowed: Tensor) -> Tensor:
        return self._call("loss_terms", allowed)

    def loss_weights(self, allowed: Tensor, counts: Tensor) -> Tensor:
        return self._call("loss_weights", allowed, counts)

    def check(self) -> None:
        """Fits train side by side, so a link that mixed an axis would carry one fold to another."""
        classes, scorers, fault = self.classes, self.scorers, self._code.fault
        if not isinstance(scorers, int) or scorers < 1:
            raise fault(f"`scorers` is {scorers!r}. Make it a property that gives 1 or more.")
        drawn: dict[str, Any] = {"generator": torch.Generator().manual_seed(0), "dtype": float}
        prior = torch.randn(*_FITS, classes, **drawn).softmax(-1)
        scores = torch.randn(*_FITS, scorers, _SAMPLES, **drawn).requires_grad_()
        allowed = torch.eye(classes).double()[:, torch.arange(_SAMPLES) % classes]
        allowed[:, -1] = 0  # padding
        allowed = allowed.repeat(*_FITS, 1, 1)
        bias = self.initial_bias(prior).detach().clone().requires_grad_()
        if bias.shape[:-1] != _FITS:
            raise fault("`initial_bias` must keep every axis of `prior` but the last.")

        together = self._results(scores, bias, allowed)
        for method, result in together.items():
            shape = (*_FITS, classes, _SAMPLES) if "prob" in method else (*_FITS, _SAMPLES)
            if result.shape != shape:
                raise fault(
                    f"`{method}` gives the shape {tuple(result.shape)}, not {shape}. "
                    "Tensors end in [outputs, samples], so classes are on the axis -2."
                )
            if not result.isfinite().all():
                raise fault(f"`{method}` is not finite. In padding, `allowed` is all 0.")
        if (together["log_probabilities"].exp().sum(-2) - 1).abs().max() > 1e-4:
            raise fault("the probabilities do not sum to 1. Classes are on the axis -2.")
        predicted = together["predict"]
        if predicted.dtype != torch.int64 or not 0 <= predicted.min() <= predicted.max() < classes:
            raise fault(f"`predict` must give class indices from 0 to {classes - 1}, as int64.")
        last = (slice(-1, None),) * 2
        one = (*last, ..., slice(1, 2))
        for method, alone in self._results(scores[one], bias[last], allowed[one]).items():
            expected = together[method][one]
            if alone.shape != expected.shape or not torch.allclose(alone, expected, atol=1e-6):
                raise fault(
                    f"`{method}` of one sample depends on other samples or fits, or on chance. "
                    "Reduce over the axis -2 alone."
                )
        with self._code.blamed():
            torch.autograd.grad(together["sample_losses"].sum(), [scores, bias])

    def _results(self, scores: Tensor, bias: Tensor, allowed: Tensor) -> dict[str, Tensor]:
        logits = self.logits(scores, bias)
        return {
            "log_probabilities": self.log_probabilities(logits),
            "predict": self.predict(logits),
            "sample_losses": self.sample_losses(logits, allowed),
        }
