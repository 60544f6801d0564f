"""Accounting rows, which define a variable and restrict nothing, such as `total_cost == sum(...)`."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, LinearProgram, Vector
from formulations.core.propagation import Bounds, propagate_bounds

# A total of subtotals of subtotals is eliminated. Longer chains are recurrences, not accounting.
MAX_DEPTH = 4
# A cost that cancels to below this fraction of its terms is a rounding error.
CANCELLATION = 1e-14


@dataclass(frozen=True, eq=False)
class Definitions:
    """The equations  matrix x = side, of which number k defines `columns[k]` and is the row `rows[k]`."""

    rows: Indices
    columns: Indices
    pivots: Vector
    matrix: sparse.csr_array
    side: Vector
    duals: Vector


@dataclass(frozen=True, eq=False)
class Elimination:
    """A program with the same indices, whose accounting rows are empty and whose defined columns are 0."""

    program: LinearProgram
    levels: tuple[Definitions, ...]

    @property
    def rows(self) -> list[int]:
        return [row for level in self.levels for row in level.rows.tolist()]

    def restore_values(self, x: Vector) -> Vector:
        x = x.copy()
        for level in reversed(self.levels):
            x[level.columns] += (level.side - level.matrix @ x) / level.pivots
        return x

    def restore_duals(self, duals: Vector) -> Vector:
        duals = duals.copy()
        for level in self.levels:
            duals[level.rows] = level.duals
        return duals


def eliminate_accounting_rows(program: LinearProgram) -> Elimination:
    """Substitute each continuous column that occurs in one row only, if that row implies its bounds.

    The row is an equation, or an inequality that the column's cost makes tight at every optimum.
    """
    levels: list[Definitions] = []
    while len(levels) < MAX_DEPTH and (level := _find_definitions(program)) is not None:
        levels.append(level)
        cost = program.cost - level.duals @ level.matrix
        cost[np.abs(cost) <= CANCELLATION * np.abs(program.cost)] = 0.0
        lower, upper = program.col_lower.copy(), program.col_upper.copy()
        lower[level.columns] = upper[level.columns] = cost[level.columns] = 0.0
        offset = program.offset + float(level.duals @ level.side)
        program = replace(
            _clear_rows(program, level.rows), cost=cost, offset=offset, col_lower=lower, col_upper=upper
        )
    return Elimination(program, tuple(levels))


def _find_definitions(program: LinearProgram) -> Definitions | None:
    matrix = program.matrix
    is_candidate = (np.diff(matrix.indptr) == 1) & ~program.integer
    is_candidate[[column for sos in program.sos for column in sos.columns]] = False
    columns = np.flatnonzero(is_candidate)
    rows, pivots = matrix.indices[matrix.indptr[columns]], matrix.data[matrix.indptr[columns]]
    duals = program.cost[columns] / pivots
    lower, upper = program.row_lower[rows], program.row_upper[rows]
    side = np.where((duals > 0) != program.maximize, lower, upper)
    selected = np.flatnonzero(np.isfinite(side) & (lower <= upper) & ((duals != 0) | (lower == upper)))
    if not len(selected):
        return None

    def select_implied(candidates: Indices, bounds: Bounds) -> Indices:
        least, most = _compute_remainder_range(matrix, bounds, rows[candidates], columns[candidates])
        values = np.sort((side[candidates] - np.array([least, most])) / pivots[candidates], axis=0)
        defined = columns[candidates]
        return candidates[
            (values[0] >= program.col_lower[defined]) & (values[1] <= program.col_upper[defined])
        ]

    implied = select_implied(selected, Bounds(program.col_lower, program.col_upper))
    if not len(implied) and np.count_nonzero(program.cost) == 1 and duals[selected].any():
        # The objective variable is worth a propagation, from which its own row is excluded.
        selected = selected[duals[selected] != 0]
        bounds = propagate_bounds(_clear_rows(program, rows[selected]))
        implied = implied if bounds.is_infeasible else select_implied(selected, bounds)
    if not len(implied):
        return None
    implied = implied[np.unique(rows[implied], return_index=True)[1]]
    rows = rows[implied].astype(np.intp)
    return Definitions(
        rows, columns[implied], pivots[implied], matrix.tocsr()[rows], side[implied], duals[implied]
    )


def _compute_remainder_range(
    matrix: sparse.csc_array, bounds: Bounds, rows: Indices, columns: Indices
) -> tuple[Vector, Vector]:
    """Return the minimum and maximum activity of each `rows[k]`, without the singleton `columns[k]`."""
    entry_column = np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))
    terms = matrix.data * bounds.lower[entry_column], matrix.data * bounds.upper[entry_column]
    own_entry = matrix.indptr[columns]

    def sum_others(values: Vector, infinity: float) -> Vector:
        is_infinite = np.isinf(values)
        finite = np.where(is_infinite, 0.0, values)
        total = np.bincount(matrix.indices, finite)[rows] - finite[own_entry]
        return np.where(
            np.bincount(matrix.indices, is_infinite)[rows] > is_infinite[own_entry], infinity, total
        )

    return sum_others(np.minimum(*terms), -np.inf), sum_others(np.maximum(*terms), np.inf)


def _clear_rows(program: LinearProgram, rows: Indices) -> LinearProgram:
    matrix, lower, upper = program.matrix.copy(), program.row_lower.copy(), program.row_upper.copy()
    matrix.data[np.isin(matrix.indices, rows)] = 0.0
    matrix.eliminate_zeros()
    lower[rows], upper[rows] = -np.inf, np.inf
    return replace(program, matrix=matrix, row_lower=lower, row_upper=upper)
