"""`pair`: a split under a bound becomes a pair of rows.

a·x + above - below = b            a·x + z >= b
above + below <= z          →      a·x - z <= b
above, below >= 0
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, LinearProgram, Vector
from formulations.errors import UnsupportedError
from formulations.rewrites.elimination import CANCELLATION_TOLERANCE, eliminate_columns
from formulations.rewrites.protocol import PrimalDualPair, Rewrite, RewrittenProgram
from formulations.solvers.protocol import Settings


class Pair(Rewrite):
    name = "pair"
    summary = "turns a split under a bound into a pair of rows"

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        """Raising both parts is free and keeps the equation, so the bound may as well be tight.

        The two rows then determine the two parts, whose own bounds are what is left: the pair.
        """
        rows, columns, blocks, rates = _find_splits(program)
        if not len(rows):
            raise UnsupportedError("No equation has a positive and a negative part whose sum a row bounds.")
        bound_rows = rows[:, 1]
        lower, upper = program.row_lower.copy(), program.row_upper.copy()
        lower[bound_rows] = upper[bound_rows] = np.where(np.isfinite(upper), upper, lower)[bound_rows]
        indices = np.arange(len(rows) + 1)
        inverse = sparse.bsr_array((np.linalg.inv(blocks), indices[:-1], indices))
        with_equations = replace(program, row_lower=lower, row_upper=upper)
        tight = eliminate_columns(with_equations, rows.ravel(), columns.ravel(), inverse)
        finite_bounds = np.where(rates > 0, program.col_lower[columns], program.col_upper[columns])
        may_shrink = program.row_lower[bound_rows] != program.row_upper[bound_rows]

        def restore_solution(x: Vector, duals: Vector | None) -> PrimalDualPair:
            x, duals = tight.restore_solution(x, duals)
            # A modeller reads the parts as those of a number, so at most one of them should be nonzero.
            overlap = ((x[columns] - finite_bounds) / rates).min(axis=1).clip(min=0) * may_shrink
            x[columns] -= overlap[:, None] * rates
            return x, duals

        return RewrittenProgram(tight.program, restore_solution)


def _find_splits(program: LinearProgram) -> tuple[Indices, Indices, Vector, Vector]:
    """For each split: its equation and bound, its two parts, their 2 x 2 block, and the parts' rates."""
    matrix, is_equation = program.matrix, program.row_lower == program.row_upper
    # +1 for a column that is unbounded only above, and -1 for one that is unbounded only below.
    direction = np.isinf(program.col_upper) * 1.0 - np.isinf(program.col_lower)
    parts = np.flatnonzero((np.diff(matrix.indptr) == 2) & (direction != 0) & ~program.integer)
    entries = matrix.indptr[parts, None] + np.arange(2)
    entries = np.take_along_axis(entries, np.argsort(matrix.indices[entries], axis=1), axis=1)
    is_swapped = ~is_equation[matrix.indices[entries[:, 0]]]
    entries[is_swapped] = entries[is_swapped, ::-1]
    order = np.lexsort((matrix.data[entries[:, 0]] * direction[parts], *matrix.indices[entries].T))
    parts, entries = parts[order], entries[order]
    rows = matrix.indices[entries]

    # Among the columns that share two rows, a split is a negative part next to a positive one.
    is_positive = matrix.data[entries[:, 0]] * direction[parts] > 0
    first = np.flatnonzero((rows[:-1] == rows[1:]).all(axis=1) & ~is_positive[:-1] & is_positive[1:])
    both = first[:, None] + np.arange(2)
    rows, columns, blocks = rows[first], parts[both], matrix.data[entries[both]].transpose(0, 2, 1)
    rates = direction[columns] / np.abs(blocks[:, 0])

    def compute_net_sign(terms: Vector) -> Vector:
        total = terms.sum(axis=1)
        return np.sign(total) * (np.abs(total) > CANCELLATION_TOLERANCE * np.abs(terms).sum(axis=1))

    slope, bound_rows = compute_net_sign(blocks[:, 1] * rates), rows[:, 1]
    row_direction = np.isfinite(program.row_upper) * 1.0 - np.isfinite(program.row_lower)
    has_zero_cost = compute_net_sign(program.cost[columns] * rates) == 0
    is_valid = is_equation[rows[:, 0]] & (slope != 0)
    is_valid &= is_equation[bound_rows] | ((slope == row_direction[bound_rows]) & has_zero_cost)
    # A row that several splits share, such as a limit on turnover, cannot be solved for all of them.
    is_valid &= (np.bincount(rows[is_valid].ravel(), minlength=len(is_equation))[rows] == 1).all(axis=1)
    return rows[is_valid], columns[is_valid], blocks[is_valid], rates[is_valid]
