"""The `exact` solver: each fit's minimum, checked in double precision."""

from dataclasses import replace

import torch
from torch import Tensor

from bench.heads.linear.lbfgs import minimise
from bench.heads.linear.problems import Problems, Solution
from bench.heads.linear.rotation import is_tall, rotate
from bench.spec.solver import Solver

# On the gradient's length, which is stricter than scikit-learn's bound on its largest entry.
TOLERANCE = 1e-6
MOST_SINGLE_STEPS = 300
MOST_DOUBLE_STEPS = 2000


def solve_exact(problems: Problems, solver: Solver) -> Solution:
    features, turn_back = rotate(problems.features)
    problems = replace(problems, features=features)
    start = torch.cat([each.flatten(2) for each in problems.initial()], -1)
    # Single precision does nearly all the work at twice the speed.
    single = problems.in_float32()
    variance = _variance(single)
    near, _, steps = _descend(single, variance, start.float(), 0.9, MOST_SINGLE_STEPS)
    point, converged, more = _descend(problems, variance, near.double(), 1, MOST_DOUBLE_STEPS)
    weights, bias = _unpack(problems, point)
    weights = turn_back(weights.flatten(1, 2)).unflatten(1, weights.shape[1:3])
    return Solution([weights, bias], converged, steps + more)


def _variance(problems: Problems) -> Tensor:
    variance = torch.stack([each.square().sum(0) for each in problems.features])
    variance /= problems.real.sum(-1)
    if is_tall(problems.features):
        return variance
    # Only the strong axes are told apart: the rest matter through the few hard samples.
    return torch.maximum(variance, 10 * variance.median(-1, keepdim=True).values)


def _descend(
    problems: Problems, variance: Tensor, start: Tensor, share_of_tolerance: float, most_steps: int
) -> tuple[Tensor, Tensor, Tensor]:
    def objective(point: Tensor) -> tuple[Tensor, Tensor]:
        value, by_weight, by_bias = problems.objective(problems.features, *_unpack(problems, point))
        return value, torch.cat([by_weight.flatten(2), by_bias], -1)

    per_loss, fixed = torch.zeros_like(start), torch.zeros_like(start)
    _unpack(problems, per_loss)[0].copy_(variance[:, None, None])
    _unpack(problems, per_loss)[1].fill_(0.7)
    _unpack(problems, fixed)[0].copy_(problems.penalty[..., None, None])

    def rough_curvature(value: Tensor) -> Tensor:
        # As a fit grows confident, its loss and the loss's curvature shrink together.
        return torch.addcmul(fixed, per_loss, value.clamp(1e-12, 1)[..., None], value=0.15)

    return minimise(objective, start, rough_curvature, share_of_tolerance * TOLERANCE, most_steps)


def _unpack(problems: Problems, point: Tensor) -> tuple[Tensor, Tensor]:
    scorers, width = problems.head.link.scorers, problems.features.shape[-1]
    weights = point[..., : scorers * width].unflatten(-1, (scorers, width))
    return weights, point[..., scorers * width :]
