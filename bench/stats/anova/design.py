"""The design matrix in sum-to-zero contrasts, and the designs that cannot be fitted."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import null_space

from bench.spec.errors import BenchError
from bench.spec.phrases import counted, first_few, joined, quoted
from bench.stats.anova.factors import Factor
from bench.stats.arrays import Floats, Integers, tally

# Pairs grow with the square of this, and such a column is most often an id or a measurement.
MOST_LEVELS = 100

Term = tuple[Factor, ...]


class Design:
    """An intercept, then the columns of each term. `terms` are the factors, then their pairs."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = list(terms)
        edges = np.cumsum([1, *map(degrees, terms)]).tolist()
        self.spans = [slice(*pair) for pair in itertools.pairwise(edges)]
        self.width: int = edges[-1]

    def matrix(self) -> Floats:
        blocks = [_coded(term, [factor.codes for factor in term]) for term in self.terms]
        return np.hstack([np.ones((len(blocks[0]), 1)), *blocks])

    def marginal(self, term: Term) -> Floats:
        """`[cells of the term, width]`: the weights that give its least-squares means.

        A sum-to-zero column averages to 0 over its levels, so all other factors drop out.
        """
        grid = np.indices([len(factor.levels) for factor in term]).reshape(len(term), -1)
        codes = {factor.name: row for factor, row in zip(term, grid, strict=True)}
        weights = np.zeros((grid.shape[1], self.width))
        weights[:, 0] = 1
        for other, span in zip(self.terms, self.spans, strict=True):
            if all(factor.name in codes for factor in other):
                weights[:, span] = _coded(other, [codes[factor.name] for factor in other])
        return weights


def checked_design(factors: Sequence[Factor], block: Factor | None, interactions: bool) -> Design:
    """The block is the last term, and enters no interaction."""
    blocks: list[Term] = [(block,)] if block else []
    singles: list[Term] = [(factor,) for factor in factors]
    _check_levels(factors, block)
    design = Design(singles + blocks)
    _check_rank(design)
    if interactions and len(factors) > 1:
        pairs = list(itertools.combinations(factors, 2))
        if problems := [problem for pair in pairs if (problem := _empty_cells(*pair))]:
            raise BenchError.listing(problems)
        design = Design([*singles, *pairs, *blocks])
        _check_rank(design)
    return design


def source(term: Term) -> str:
    return ":".join(factor.name for factor in term)


def degrees(term: Term) -> int:
    return math.prod(len(factor.levels) - 1 for factor in term)


def _coded(term: Term, codes: Sequence[Integers]) -> Floats:
    columns = np.ones((len(codes[0]), 1))
    for factor, rows in zip(term, codes, strict=True):
        free = len(factor.levels) - 1
        contrasts = np.vstack([np.eye(free), -np.ones(free)])[rows]
        columns = (columns[:, :, None] * contrasts[:, None, :]).reshape(len(rows), -1)
    return columns


def _check_levels(factors: Sequence[Factor], block: Factor | None) -> None:
    problems = [
        f'"{factor.name}" has only one level, "{factor.levels[0]}", so there is nothing to '
        "compare. Leave it out."
        for factor in [*factors, *([block] if block else [])]
        if len(factor.levels) == 1
    ]
    problems += [
        f'"{factor.name}" has {len(factor.levels):,} levels, and at most {MOST_LEVELS} can be '
        "compared. Leave it out, group its values, or make it the block."
        for factor in factors
        if len(factor.levels) > MOST_LEVELS
    ]
    if problems:
        raise BenchError.listing(problems)


def _check_rank(design: Design) -> None:
    rows = len(design.terms[0][0].codes)
    # With fewer rows than columns everything is aliased, and the lack of rows is the cause.
    if rows >= design.width:
        matrix = design.matrix()
        unknown = np.abs(null_space(matrix.T @ matrix, rcond=1e-12))
        spans = zip(design.terms, design.spans, strict=True)
        if aliased := [source(term) for term, span in spans if (unknown[span] > 1e-6).any()]:
            raise BenchError(
                f"{quoted(aliased)} are aliased: their levels change together, so their effects "
                "cannot be told apart. Leave one out, or add runs that vary them separately."
            )
    if rows <= design.width:
        taken = joined(f'"{source(term)}" {degrees(term):,}' for term in design.terms)
        raise BenchError(
            f"There are no residual degrees of freedom: the table has {counted(rows, 'row')}, and "
            f"the mean takes 1, {taken}. Add replicates, or fit fewer terms."
        )


def _empty_cells(first: Factor, second: Factor) -> str | None:
    counts = tally(first.codes, second.codes, (len(first.levels), len(second.levels)))
    empty = [f'"{first.levels[a]}" with "{second.levels[b]}"' for a, b in np.argwhere(counts == 0)]
    if not empty:
        return None
    return (
        f'The interaction of "{first.name}" and "{second.name}" cannot be estimated: no row has '
        f"{first_few(empty)}. Add those runs, or leave out interactions."
    )
