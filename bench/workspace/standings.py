"""The stored results that a board is built from, once they are known to belong together."""

from collections.abc import Callable
from functools import cached_property

import polars as pl

from bench.board.ensembles import FoldEnsembles
from bench.board.entrants import Entrant, StoredCandidate, selector_entrant
from bench.board.notes import NO_CANDIDATES
from bench.board.resampling import Resampler
from bench.compute.files import read_json
from bench.spec.errors import BenchError
from bench.spec.params import Params
from bench.spec.procedures import ENSEMBLE, PROCEDURES, SELECTOR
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
        known: dict[str, str] = {}
        for slug, each in self.registry.candidates.items():
            try:
                run = self.runs[slug] = Run(workspace, slug)
                hashes = run.input_hashes(self.audited.split_hash, known)
                current = run.results.record.items() >= hashes.items()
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

    def predictions(self, name: str) -> pl.DataFrame:
        if name in PROCEDURES:
            return self._procedure(name).predictions
        return self.runs[self.registry.find(name)].results.predictions

    def sources(self, name: str) -> list[str]:
        """The slugs that a row's predictions come from."""
        names = self._procedure(name).members["name"] if name in PROCEDURES else [name]
        return [self.registry.find(each) for each in dict.fromkeys(names)]

    def gathered(self, name: str, table_of: Callable[[str], pl.DataFrame]) -> pl.DataFrame:
        """A row's predictions of other images, given those of each of its `sources`."""
        tables = {self.registry.candidates[s].name: table_of(s) for s in self.sources(name)}
        if name == ENSEMBLE:
            return self._ensembles.combine(lambda member: tables[member.name])
        if name == SELECTOR:
            chosen = self._procedure(name).members.select("repeat", "fold", "name").rows()
            return pl.concat(tables[each].filter(repeat=r, fold=f) for r, f, each in chosen)
        return tables[name]

    def _procedure(self, name: str) -> Entrant:
        if not self.candidates:
            raise BenchError(NO_CANDIDATES)
        return selector_entrant(self.candidates) if name == SELECTOR else self._ensembles.entrant()

    @cached_property
    def _ensembles(self) -> FoldEnsembles:
        return FoldEnsembles(self.candidates, self.params.cohort)
