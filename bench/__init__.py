"""Foldwise: nested, patient-grouped benchmarks of encoders and heads on pathology images."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bench.api.boards import leaderboard
    from bench.api.candidates import Candidate
    from bench.api.evaluating import evaluate
    from bench.api.result import Result
    from bench.api.scoring import score
    from bench.features.encoders import Preprocessing
    from bench.heads.links.base import Link
    from bench.spec.errors import BenchError, SettingsError
else:
    # Hidden from type checkers, which would otherwise accept any name.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bench' has no attribute '{name}'")
        return getattr(import_module(f"bench.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


__all__ = [
    "BenchError",
    "Candidate",
    "Link",
    "Preprocessing",
    "Result",
    "SettingsError",
    "evaluate",
    "leaderboard",
    "score",
]
_HOMES = {
    "BenchError": "spec.errors",
    "Candidate": "api.candidates",
    "Link": "heads.links.base",
    "Preprocessing": "features.encoders",
    "Result": "api.result",
    "SettingsError": "spec.errors",
    "evaluate": "api.evaluating",
    "leaderboard": "api.boards",
    "score": "api.scoring",
}
