"""What every benchmark reports."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple


class Comparison(NamedTuple):
    task: str
    ours: float
    baseline: str
    theirs: float
    agreement: str

    def row(self) -> str:
        times = f"{self.ours:.3g} s | {self.baseline} | {self.theirs:.3g} s"
        return f"| {self.task} | {times} | {self.theirs / self.ours:.1f}× | {self.agreement} |"


def timed(work: Callable[[], Any], runs: int = 1) -> tuple[float, Any]:
    """The median time, and the last result."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result
