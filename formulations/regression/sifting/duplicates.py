"""Rows that repeat, as ratings or counts on factors do, are fitted as one row with their total weight."""

from dataclasses import dataclass

import numpy as np

from formulations.core.program import Indices, Vector
from formulations.regression.sampling import CandidateFit, count_duplicates, sample_indices
from formulations.regression.spans import AnySpan, WideSpan, build_span
from formulations.solvers.dense.matrices import hash_indices

MIN_ROW_COUNT = 1000  # A smaller table is solved in the time that the search for duplicates takes.
MIN_DUPLICATION = 3  # The mean multiplicity of a row from which merging saves time.
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that multiplying by it loses no bit.


@dataclass(frozen=True, eq=False)
class DuplicateRows:
    """A table's distinct rows: one row number for each, their columns and their total weights."""

    first_rows: Indices
    span: AnySpan
    weights: Vector
    inverse: Indices
    """Which distinct row each row is a copy of."""
    weight_fractions: Vector
    """Each row's fraction of that row's weight."""

    def expand_fit(self, fit: CandidateFit) -> CandidateFit:
        multipliers = fit.multipliers[self.inverse] * self.weight_fractions
        return CandidateFit(self.span.get_coefficients(fit.weights), multipliers)


def find_duplicates(span: AnySpan, y: Vector, weights: Vector | None) -> DuplicateRows | None:
    """The distinct rows, if they are few. Rows are compared by hash: the certificate detects a collision."""
    if span.m < MIN_ROW_COUNT:
        return None
    # Among s of the m rows, c copies of each make about (c - 1) s² / 2m pairs. Here that is 32 (c - 1).
    sample_rows, direction = sample_indices(span.m, int(8 * span.m**0.5)), hash_indices(np.arange(span.rank))
    pairs = (MIN_DUPLICATION - 1) * len(sample_rows) ** 2 / (2 * span.m) / 2
    if count_duplicates(y[sample_rows]) < pairs:
        return None
    if count_duplicates(_hash_rows(span.get_rows(sample_rows) @ direction, y[sample_rows])) < pairs:
        return None
    hashes = _hash_rows(span.multiply(direction), y)
    order = hashes.argsort()
    starts = np.diff(hashes[order], prepend=~hashes[order[0]]) != 0
    first_rows = order[starts]
    if MIN_DUPLICATION * len(first_rows) > span.m:
        return None
    if isinstance(merged := build_span(span.get_rows(first_rows), False), WideSpan):
        return None
    inverse = np.empty(span.m, dtype=np.intp)
    inverse[order] = np.cumsum(starts) - 1
    totals = np.bincount(inverse, weights).astype(float)
    fractions = (1.0 if weights is None else weights) / totals[inverse]
    return DuplicateRows(first_rows, merged, totals, inverse, fractions)


def _hash_rows(projections: Vector, y: Vector) -> Vector:
    return projections.view(np.uint64) * HASH_MULTIPLIER + y.view(np.uint64)
