"""The stored results that a board is built from, once they are known to belong together."""

from functools import cached_property
from typing import Any

import polars as pl

from bench.board.entrants import Entrant, StoredCandidate, selector_entrant
from bench.board.resampling import Resampler
from bench.compute.files import read_json
from bench.spec.errors import BenchError
from bench.spec.params import Params
from bench.spec.procedures import SELECTOR
from bench.workspace.layout import Workspace
from bench.workspace.registry import Registry
from bench.workspace.runs import Run
from bench.workspace.stages.splits import load_audited


class Standings:
    def __init__(self, workspace: Workspace, remember: bool = True) -> None:
        """Refuses to mix results from other labels, splits, features or settings."""
        self.audited, self.registry = load_audited(workspace), Registry.load(workspace)
        told = read_json(workspace.stage_settings("board"))
        self.params = Params.model_validate(told["params"])
        memory = workspace.replicates if remember else None
        self.resampler = Resampler(
            self.audited.tested, self.params.statistics, memory, told["method"]
        )
        self.runs: dict[str, Run] = {}
        self.candidates: list[StoredCandidate] = []
        problems = []
        for slug, each in self.registry.candidates.items():
            try:
                run = self.runs[slug] = Run(workspace, slug)
                current = (
                    run.results.record.items() >= run.input_hashes(self.audited.split_hash).items()
                )
            except FileNotFoundError:
                current = False
            if not current:
                problems.append(
                    f"{each.name}: its results are missing or out of date. Run `dvc repro`."
                )
                continue
            self.candidates.append(
                StoredCandidate(
                    each.name, each.submitted_as, each.version, each.status, run.results
                )
            )
        if problems:
            raise BenchError.listing(problems)

    @cached_property
    def selector(self) -> Entrant:
        if not self.candidates:
            raise BenchError("There are no candidates yet. Add one with `bench submit FILE`.")
        return selector_entrant(self.candidates)

    def predictions(self, name: str) -> pl.DataFrame:
        if name == SELECTOR:
            return self.selector.predictions
        return self.runs[self.registry.find(name)].results.predictions

    def sources(self, name: str) -> dict[str, list[dict[str, Any]]]:
        """The slugs that a row's predictions come from, each with the folds that it supplies."""
        if name != SELECTOR:
            return {self.registry.find(name): [{}]}
        sources: dict[str, list[dict[str, Any]]] = {}
        for repeat, fold, choice in self.selector.choices.select("repeat", "fold", "choice").rows():
            sources.setdefault(self.registry.find(choice), []).append(
                {"repeat": repeat, "fold": fold}
            )
        return sources
