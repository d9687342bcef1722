"""The audit's lines on inflation and the permutation test. They are shown, and never ranked."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from bench.board.notes import NO_CANDIDATES
from bench.evaluation.control_scores import fold_counts, permutation_p, selector_scores
from bench.evaluation.permuting import movable_share, peers
from bench.evaluation.selection import Complexity, Contender
from bench.spec.errors import BenchError
from bench.spec.phrases import counted
from bench.splits.checks import Check
from bench.splits.gate import trainable_samples
from bench.stats.arrays import Floats
from bench.workspace.layout import Workspace
from bench.workspace.registry import CONTROLS, Registry
from bench.workspace.rollback import register_and_run, sole_writer
from bench.workspace.stages.controls import BY_IMAGE, BY_PATIENT, PERMUTED, stored_control
from bench.workspace.standings import Standings


def request_controls(
    workspace: Workspace, permutations: int | None, inflation: bool, names: list[str]
) -> None:
    """Makes them stages of these candidates, or of every one. With neither, it ends them."""
    with sole_writer(workspace):
        registry = Registry.load(workspace)
        slugs = [registry.find(name) for name in names] or list(registry.candidates)
        if not slugs:
            raise BenchError(NO_CANDIDATES)
        if not (permutations or inflation):
            slugs = []
        for slug, each in registry.candidates.items():
            others = [name for name in each.analyses if name != CONTROLS]
            each.analyses = sorted(others + [CONTROLS] * (slug in slugs))
        if permutations is not None:
            registry.permutations = permutations
        register_and_run(workspace, registry, "board", *(f"{CONTROLS}@{slug}" for slug in slugs))


def control_checks(workspace: Workspace) -> list[Check]:
    """None while the results are missing or out of date."""
    try:
        return list(_ControlChecks(workspace, Standings(workspace)))
    except BenchError:
        return []


class _ControlChecks:
    def __init__(self, workspace: Workspace, standings: Standings) -> None:
        self._workspace, self._standings = workspace, standings
        self._metric = standings.params.cohort.main_metric
        self._honest = {
            slug: fold_counts(run.results.predictions, run.results.inner_scores, run.classes)
            for slug, run in standings.runs.items()
        }

    def __iter__(self) -> Iterator[Check]:
        if self._honest:
            yield self._best_on_test()
        by_image, own = self._stored(BY_IMAGE), self._standings.params.protocol.scheme == "patient"
        by_patient = {s: self._honest[s] for s in by_image} if own else self._stored(BY_PATIENT)
        if by_image and by_patient:
            yield self._image_split(by_image, self._scores(by_patient).mean())
        if self._standings.registry.permutations and (permuted := self._stored(PERMUTED)):
            yield self._permutation(permuted)

    def _best_on_test(self) -> Check:
        honest = self._scores(self._honest).mean()
        best = max(self._scores({slug: table}).mean() for slug, table in self._honest.items())
        detail = (
            f"picking the best candidate on test data would report {self._metric} {best:.3f}, "
            f"against the selector's {honest:.3f} ({best - honest:+.3f})"
        )
        return Check("inflation_best_on_test", "pass", len(self._honest), detail)

    def _image_split(self, tables: dict[str, pl.DataFrame], honest: float) -> Check:
        leaky = self._scores(tables).mean()
        both = max(self._scores({slug: table}).mean() for slug, table in tables.items())
        detail = (
            f"a split by image would give the selector {self._metric} {leaky:.3f}, against "
            f"{honest:.3f} by patient ({leaky - honest:+.3f}); with the best picked on test too, "
            f"{both:.3f}"
        )
        return Check("inflation_image_split", "pass", len(tables), detail + self._coverage(tables))

    def _permutation(self, tables: dict[str, pl.DataFrame]) -> Check:
        honest = self._scores({slug: self._honest[slug] for slug in tables})
        done = min(table["repeat"].n_unique() for table in tables.values()) // len(honest)
        count, observed = min(self._standings.registry.permutations, done), honest.mean()
        wanted = {s: t.filter(pl.col("repeat") < count * len(honest)) for s, t in tables.items()}
        null = self._scores(wanted).reshape(count, -1).mean(1)
        p, level = permutation_p(observed, null), self._standings.params.statistics.level
        detail = (
            f"p = {p:.4f}: the selector has {self._metric} {observed:.3f}; "
            f"refitted on {counted(count, 'permutation')}, it averages {np.nanmean(null):.3f} and "
            f"reaches at most {np.nanmax(null):.3f}"
        )
        movable = movable_share(peers(trainable_samples(self._standings.audited.manifest)))
        if movable < 0.9:
            detail += f"; {1 - movable:.0%} of samples have no peer to trade with, so p runs large"
        detail += self._coverage(tables)
        return Check("permutation", "pass" if p <= 1 - level + 1e-12 else "warn", count, detail)

    def _stored(self, name: str) -> dict[str, pl.DataFrame]:
        """Of the candidates that it was asked for, or of none while any of them lacks it."""
        tables = {
            slug: stored_control(self._workspace, self._standings.runs[slug], name)
            for slug, each in self._standings.registry.candidates.items()
            if CONTROLS in each.analyses
        }
        found = {slug: table for slug, table in tables.items() if table is not None}
        return found if len(found) == len(tables) else {}

    def _scores(self, tables: dict[str, pl.DataFrame]) -> Floats:
        contenders = []
        for slug in tables:
            entry = self._standings.registry.candidates[slug]
            complexity = Complexity(**self._standings.runs[slug].results.record["complexity"])
            contenders.append(Contender(0, 0, complexity, entry.submitted_as, entry.version))
        return selector_scores(list(tables.values()), contenders, self._metric)

    def _coverage(self, tables: dict[str, pl.DataFrame]) -> str:
        if len(tables) == len(self._honest):
            return ""
        return f"; it chooses among only {len(tables)} of the {len(self._honest)} candidates"
