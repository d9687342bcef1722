"""L-BFGS for a batch of independent objectives. Vectors are the last axis."""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor

HISTORY = 8
SUFFICIENT_DECREASE = 1e-4
SHORTEST_REACH = 2**-30


def minimise(
    objective: Callable[[Tensor], tuple[Tensor, Tensor]],
    start: Tensor,
    rough_curvature: Callable[[Tensor], Tensor],
    tolerance: float,
    most_steps: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The minimisers, whether each gradient's length fell to `tolerance`, and the steps taken.

    `rough_curvature` guesses the Hessian's diagonal from the objective's value.
    There is no inner line search to hold the batch up. A step that fails still teaches its
    curvature, and that objective alone tries a shorter one next time.
    """
    point, rounding = start, 16 * torch.finfo(start.dtype).eps
    value, gradient = objective(point)
    pairs: deque[tuple[Tensor, Tensor, Tensor]] = deque(maxlen=HISTORY)
    scale, reach = torch.ones_like(value)[..., None], torch.ones_like(value)[..., None]
    steps = torch.zeros_like(value, dtype=torch.int64)
    for _ in range(most_steps):
        running = (_length(gradient) > tolerance) & (reach > SHORTEST_REACH)
        if not running.any():
            break
        steps += running[..., 0]
        direction = gradient * (-reach * running)
        shares = []
        for step, change, inverse in reversed(pairs):
            shares.append(inverse * _dot(step, direction))
            direction.addcmul_(shares[-1], change, value=-1)
        diagonal = rough_curvature(value)
        direction.div_(diagonal).mul_(scale)
        for (step, change, inverse), share in zip(pairs, reversed(shares), strict=True):
            direction.addcmul_(share - inverse * _dot(change, direction), step)

        trial = point + direction
        trial_value, trial_gradient = objective(trial)
        change = trial_gradient - gradient
        curvature = _dot(direction, change)
        usable = (curvature > 0) & curvature.isfinite()
        pairs.append(
            (direction, change.nan_to_num_(0, 0, 0), torch.where(usable, 1 / curvature, 0))
        )
        scale = torch.where(usable, curvature / _dot(change, change / diagonal), scale)

        slope = _dot(direction, gradient)
        gain = (value - trial_value)[..., None]
        # Near the minimum the gain is lost in rounding, and the slopes have to decide.
        flat = (gain.abs() < rounding * (1 + value[..., None])) & (curvature < -1.9 * slope)
        accepted = running & ((gain >= -SUFFICIENT_DECREASE * slope) | flat)
        point = torch.where(accepted, trial, point)
        gradient = torch.where(accepted, trial_gradient, gradient)
        value = torch.where(accepted[..., 0], trial_value, value)
        reach = torch.where(accepted, 1, reach / 2)
    return point, _length(gradient)[..., 0] <= tolerance, steps


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1, keepdim=True)


def _length(vectors: Tensor) -> Tensor:
    return torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
