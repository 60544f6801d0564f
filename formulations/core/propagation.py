"""Bound propagation on a whole matrix at once, and probing: propagation with one binary variable fixed.

In a row  a·x <= b, the term a[j] x[j] is at most b minus the minimum of the other terms. Each round applies
this to the rows whose variables changed. Every bound holds for every integer-feasible solution.
(Savelsbergh, "Preprocessing and probing techniques for mixed integer programming problems", 1994.)
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, LinearProgram, Mask, Vector

# The rounding error of a row's activity, relative to the sum of its terms' magnitudes.
ROUNDING_ERROR = 4 * np.finfo(float).eps
# A relative rounding error below this is far inside every solver's tolerance. Larger ones relax the bound.
NEGLIGIBLE_ERROR = 1e-11
# Solvers accept violations of this size, so a smaller one proves no infeasibility and rounds no integer.
FEASIBILITY_TOLERANCE = 1e-6
# A smaller relative improvement is discarded: cycles of rows would otherwise converge geometrically forever.
MIN_IMPROVEMENT = 1e-4
# A derived bound beyond this is of no use as a coefficient, and would absorb the other terms of its rows.
MAX_BOUND = 1e15
# Each round carries a bound across one row, so a chain of periods needs one round for each period.
MAX_ROUNDS = 200
# Enough to go from a binary through its big-M row and a balance equation to two further rows.
PROBING_ROUNDS = 4
# A call visits at most WORK_FACTOR * nonzeros + MIN_WORK entries, so its time is linear in the model's size.
WORK_FACTOR, MIN_WORK = 2, 200_000


class Bounds(NamedTuple):
    """Lower and upper bounds, one pair for each column."""

    lower: Vector
    upper: Vector

    @property
    def is_infeasible(self) -> bool:
        return bool((self.lower > self.upper).any())


@dataclass(frozen=True, eq=False)
class Inequalities:
    """Each finite side of each row of a program, as  matrix x <= limit."""

    matrix: sparse.csr_array
    limit: Vector
    source_row: Indices
    sign: Vector
    """1 for the upper side of `source_row`, and -1 for its negated lower side."""
    integer: Mask

    @classmethod
    def from_program(cls, program: LinearProgram) -> Self:
        upper, lower = (np.flatnonzero(np.isfinite(side)) for side in (program.row_upper, program.row_lower))
        source_row, sign = np.concatenate([upper, lower]), np.repeat([1.0, -1.0], [len(upper), len(lower)])
        matrix = program.matrix.tocsr()[source_row]
        matrix.data = matrix.data * np.repeat(sign, np.diff(matrix.indptr))
        limit = np.concatenate([program.row_upper[upper], -program.row_lower[lower]])
        return cls(matrix, limit, source_row, sign, program.integer)

    @cached_property
    def by_column(self) -> sparse.csc_array:
        return self.matrix.tocsc()

    @cached_property
    def lengths(self) -> Indices:
        return np.diff(self.matrix.indptr)

    @cached_property
    def entry_row(self) -> Indices:
        """The inequality of each entry of `matrix.data`."""
        return np.repeat(np.arange(len(self.limit)), self.lengths)

    @property
    def work_limit(self) -> int:
        return WORK_FACTOR * self.matrix.nnz + MIN_WORK


@dataclass(frozen=True, eq=False)
class ConditionalBounds:
    """The bounds in each probe, stored where they differ from `base`."""

    base: Bounds
    keys: Indices
    """probe * column_count + column, in ascending order."""
    changed: Bounds
    infeasible: Mask
    """For each probe, whether no solution has its binary at its value."""

    def get_bounds(self, probes: Indices, columns: Indices) -> Bounds:
        """The bounds of `columns[k]` in `probes[k]`, for each k."""
        lower, upper = self.base.lower[columns], self.base.upper[columns]
        if len(self.keys):
            keys = probes.astype(np.intp) * len(self.base.lower) + columns
            positions = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
            found = self.keys[positions] == keys
            lower[found], upper[found] = (side[positions[found]] for side in self.changed)
        return Bounds(lower, upper)


def expand_slices(indptr: Indices, slices: Indices) -> tuple[Indices, Indices]:
    """For each entry of the given rows of a CSR matrix, its index in `slices` and its index in `data`."""
    starts = indptr[slices]
    lengths = indptr[slices + 1] - starts
    owners = np.repeat(np.arange(len(slices)), lengths)
    return owners, np.arange(len(owners)) + (starts - (np.cumsum(lengths) - lengths))[owners]


def select_within_budget(costs: Indices, budget: float) -> Mask:
    """Select the cheapest items whose `costs` sum to at most `budget`."""
    if costs.sum() <= budget:
        return np.ones(len(costs), bool)
    order, selected = np.argsort(costs, kind="stable"), np.zeros(len(costs), bool)
    selected[order[np.cumsum(costs[order]) <= budget]] = True
    return selected


def propagate_bounds(program: LinearProgram, inequalities: Inequalities | None = None) -> Bounds:
    """Tighten the column bounds by the rows. They cross only if the program is infeasible."""
    inequalities = inequalities or Inequalities.from_program(program)
    matrix, by_column = inequalities.matrix, inequalities.by_column
    bounds = Bounds(*(side.astype(float) for side in program.round_integer_bounds()))
    rows, budget = np.arange(len(inequalities.limit)), inequalities.work_limit
    for _ in range(MAX_ROUNDS):
        owners, entries = expand_slices(matrix.indptr, rows)
        if not len(entries) or (budget := budget - len(entries)) < 0 or bounds.is_infeasible:
            break
        columns = matrix.indices[entries]
        current = Bounds(bounds.lower[columns], bounds.upper[columns])
        improved, derived = _derive_bounds(inequalities, rows, owners, entries, current)
        changed, merged = _intersect_bounds(columns[improved], derived)
        bounds.lower[changed], bounds.upper[changed] = merged
        affected = np.zeros(len(inequalities.limit), bool)
        affected[by_column.indices[expand_slices(by_column.indptr, changed)[1]]] = True
        rows = np.flatnonzero(affected)
    return bounds


def probe_binaries(
    inequalities: Inequalities, bounds: Bounds, columns: Indices, values: Vector
) -> ConditionalBounds:
    """Propagate from `bounds` in one probe for each k, with `columns[k]` fixed at `values[k]`.

    All probes advance together. Where the work limit binds, short rows go first, and bounds are only weaker.
    """
    matrix, by_column = inequalities.matrix, inequalities.by_column
    row_count, column_count = matrix.shape
    probes, remaining_work = np.arange(len(columns)), inequalities.work_limit
    infeasible = (values < bounds.lower[columns]) | (values > bounds.upper[columns])
    latest = Bounds(values, values)
    result = ConditionalBounds(bounds, probes * column_count + columns, latest, infeasible)
    for _ in range(PROBING_ROUNDS):
        budget = remaining_work / 2  # long rows must not exhaust the budget of later rounds
        heights = by_column.indptr[columns + 1] - by_column.indptr[columns]
        selected = np.flatnonzero(select_within_budget(heights, budget) & ~infeasible[probes])
        owners, entries = expand_slices(by_column.indptr, columns[selected])
        owners = selected[owners]
        raised, lowered = latest.lower > bounds.lower[columns], latest.upper < bounds.upper[columns]
        tightened = np.where(by_column.data[entries] > 0, raised[owners], lowered[owners])
        pairs = np.unique((probes[owners] * row_count + by_column.indices[entries])[tightened])
        pairs = pairs[select_within_budget(inequalities.lengths[pairs % row_count], budget)]
        if not len(pairs):
            break
        probes, rows = np.divmod(pairs, row_count)
        owners, entries = expand_slices(matrix.indptr, rows)
        remaining_work -= len(entries)
        probes, columns = probes[owners], matrix.indices[entries]
        current = result.get_bounds(probes, columns)
        improved, derived = _derive_bounds(inequalities, rows, owners, entries, current)
        new_keys, latest = _intersect_bounds(probes[improved] * column_count + columns[improved], derived)
        keys, changed = _intersect_bounds(
            np.concatenate([result.keys, new_keys]),
            Bounds(*map(np.concatenate, zip(result.changed, latest, strict=True))),
        )
        infeasible[keys[changed.lower > changed.upper] // column_count] = True
        result = ConditionalBounds(bounds, keys, changed, infeasible)
        probes, columns = np.divmod(new_keys, column_count)
    return result


def _derive_bounds(
    inequalities: Inequalities, rows: Indices, owners: Indices, entries: Indices, current: Bounds
) -> tuple[Indices, Bounds]:
    """Return the indices into `entries` where the row improves on `current`, and the improved bounds."""
    coefficients, limit = inequalities.matrix.data[entries], inequalities.limit[rows]
    positive = coefficients > 0
    minimum = coefficients * np.where(positive, current.lower, current.upper)
    infinite = np.isinf(minimum)
    minimum[infinite] = 0.0
    slack = limit - np.bincount(owners, minimum, len(rows))
    infinite_count = np.bincount(owners[infinite], minlength=len(rows))
    maximum = coefficients * np.where(positive, current.upper, current.lower)
    term_limit = slack[owners] + minimum
    active = np.flatnonzero((infinite_count[owners] == infinite) & (term_limit < maximum))

    # From here on each bound is an upper bound on sign(coefficient) * x.
    error = ROUNDING_ERROR * (np.abs(limit) + np.bincount(owners, np.abs(minimum), len(rows)))
    positive, magnitude = positive[active], np.abs(coefficients[active])
    lower, upper = current.lower[active], current.upper[active]
    previous, opposite = np.where(positive, upper, -lower), np.where(positive, lower, -upper)
    bound, error = term_limit[active] / magnitude, error[owners[active]] / magnitude
    scale = np.maximum(np.abs(bound), 1.0)
    bound += np.where(error > NEGLIGIBLE_ERROR * scale, error, 0.0)
    tolerance = FEASIBILITY_TOLERANCE * np.maximum(scale, 1 / magnitude)
    integer = inequalities.integer[inequalities.matrix.indices[entries[active]]]
    bound = np.where(integer, np.floor(bound + np.minimum(tolerance, 0.5)), bound)
    bound = np.where((bound < opposite) & (bound >= opposite - tolerance), opposite, bound)
    threshold = np.where(integer, 0.0, MIN_IMPROVEMENT * scale)
    better = (previous - bound > threshold) & (scale < MAX_BOUND)
    derived = Bounds(np.where(positive, lower, -bound)[better], np.where(positive, bound, upper)[better])
    return active[better], derived


def _intersect_bounds(keys: Indices, bounds: Bounds) -> tuple[Indices, Bounds]:
    """Return the distinct `keys`, each with the intersection of its intervals."""
    distinct, groups = np.unique(keys, return_inverse=True)
    lower, upper = np.full(len(distinct), -np.inf), np.full(len(distinct), np.inf)
    np.maximum.at(lower, groups, bounds.lower)
    np.minimum.at(upper, groups, bounds.upper)
    # Two rows may pin a variable to values that differ by rounding alone.
    touching = (lower > upper) & (lower - upper <= FEASIBILITY_TOLERANCE * np.maximum(np.abs(lower), 1.0))
    lower[touching], upper[touching] = upper[touching], lower[touching]
    return distinct, Bounds(lower, upper)
