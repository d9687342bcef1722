"""A scikit-learn-style estimator as a head, on pooled features.

A fitted one could only be saved by pickling. So a model is its rows, its labels and its seed, and
it is fitted again when it is next used.
"""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bench.compute.numbers import as_array
from bench.compute.plugins.code import Code
from bench.compute.plugins.seeding import seeded
from bench.compute.progress import say
from bench.features.bags import Bags
from bench.heads.fits import Fit, Fitted
from bench.heads.head import Output
from bench.heads.linear.model import pooled
from bench.heads.trainer import Trainer
from bench.spec.grid import Setting
from bench.stats.arrays import Flags, Floats, Integers


def build_estimator(code: Code, parameters: dict[str, Any], seed: int) -> Any:
    """A new, unfitted one, from a class, a function that makes one, or an instance."""
    source, rest = code.load(), copy.deepcopy(parameters)
    with code.blamed():
        if callable(source) and (inspect.isclass(source) or not hasattr(source, "fit")):
            taken = inspect.signature(source).parameters
            takes_any = any(each.kind == each.VAR_KEYWORD for each in taken.values())
            source = source(**{k: rest.pop(k) for k in list(rest) if takes_any or k in taken})
        if not hasattr(source, "fit"):
            raise code.fault(
                "a head is a subclass of bench.Link, or an estimator with `fit` and "
                f"`predict_proba`, and this gives a {type(source).__name__}."
            )
        cloned = hasattr(source, "__sklearn_clone__")
        estimator = source.__sklearn_clone__() if cloned else copy.deepcopy(source)
        if rest and not hasattr(estimator, "set_params"):
            raise code.fault(f"it takes no `{min(rest)}`. Remove that from the grid.")
        if rest:
            estimator.set_params(**rest)
        if not hasattr(estimator, "predict_proba"):
            raise code.fault(
                "it has no `predict_proba`, and the board needs probabilities. "
                "scikit-learn's CalibratedClassifierCV adds one."
            )
        if hasattr(estimator, "get_params") and hasattr(estimator, "set_params"):
            unset = [key for key, value in estimator.get_params().items() if value is None]
            estimator.set_params(**{key: seed for key in unset if key.endswith("random_state")})
    return estimator


@dataclass(frozen=True)
class EstimatorModel:
    code: Code
    classes: int
    setting: Setting
    cohort: Callable[[], Bags]  # the bags that `rows` count in
    rows: Integers
    labels: Integers
    seed: int

    def tensors(self) -> dict[str, Tensor]:
        return {name: torch.tensor(getattr(self, name)) for name in ("rows", "labels", "seed")}

    def output(self, bags: Bags) -> Output:
        return self.predicted(self._refitted, pooled(bags, self.setting.pooling.name).numpy())

    def fitted(self, features: Floats) -> tuple[Any, bool]:
        """The estimator, and whether it converged."""
        with seeded(self.seed), warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", ".*converge")
            estimator = build_estimator(self.code, self.setting.options(), self.seed)
            with self.code.blamed():
                estimator.fit(features, self.labels.copy())
        stalled = [each for each in caught if each.category.__name__ == "ConvergenceWarning"]
        for each in caught:
            if each not in stalled:
                _warn_once(self.code.name, str(each.message))
        return estimator, not stalled

    def predicted(self, estimator: Any, features: Floats) -> Output:
        with seeded(self.seed), self.code.blamed():
            given = as_array(estimator.predict_proba(features)).astype(np.float64)
            columns = as_array(getattr(estimator, "classes_", np.unique(self.labels))).tolist()
        if not hasattr(estimator, "classes_") and given.shape[1:] == (self.classes,):
            columns = list(range(self.classes))
        if given.shape != (len(features), len(columns)):
            raise self.code.fault(
                f"`predict_proba` gives the shape {given.shape} for {len(features)} samples and "
                f"{len(columns)} classes. Give a column for each of `classes_`."
            )
        if len(set(columns) & set(range(self.classes))) != len(columns):
            raise self.code.fault(f"`classes_` is {columns}. Keep the labels that `fit` is given.")
        if not ((given >= 0).all() and np.allclose(given.sum(1), 1, atol=1e-3)):
            raise self.code.fault(
                f"with {self.setting.options() or 'its defaults'}, `predict_proba` gives NaN, a "
                "negative number, or rows that do not sum to 1."
            )
        probabilities = np.zeros((len(features), self.classes))
        probabilities[:, np.array(columns, int)] = given / given.sum(1, keepdims=True)
        logits = np.log(probabilities.clip(np.finfo(np.float64).eps))
        return Output(probabilities, probabilities.argmax(1), logits)

    @cached_property
    def _refitted(self) -> Any:
        bags = self.cohort()
        return self.fitted(
            pooled([bags[at] for at in self.rows], self.setting.pooling.name).numpy()
        )[0]

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))


class EstimatorTrainer(Trainer):
    alone = True  # it has thread pools of its own, and draws from the global generators

    def __init__(
        self, bags: Bags, allowed: Flags, code: Code, pooling: str = "mean", seed: int = 0
    ) -> None:
        self._features = pooled(bags, pooling).numpy()
        self._labels, self._classes = allowed.argmax(1), allowed.shape[1]
        self._code, self._seed = code, seed

    def stacks(self, fits: Sequence[Fit]) -> list[list[int]]:
        return [[at] for at in range(len(fits))]

    def train_stack(self, fits: list[Fit]) -> Iterator[Fitted]:
        return map(self._train, fits)

    def bytes_for(self, fits: list[Fit]) -> int:
        return self._features.nbytes

    def _train(self, fit: Fit) -> Fitted:
        train, held_out = fit.partition
        seed = int(np.random.SeedSequence([self._seed, fit.seed]).generate_state(1)[0] >> 1)
        cohort: Callable[[], Bags] = partial(list, self._features[:, None])
        model = EstimatorModel(
            self._code, self._classes, fit.setting, cohort, train, self._labels[train], seed
        )
        estimator, converged = model.fitted(self._features[train])
        output = model.predicted(estimator, self._features[held_out])
        return Fitted(output, model if fit.keep_model else None, converged, steps=0)


@cache
def _warn_once(name: str, message: str) -> None:
    say(f"Warning from {name}: {message}")
