"""Rows with one entry become bounds on their column."""

from dataclasses import replace

import numpy as np

from formulations.core.program import LinearProgram, Vector
from formulations.rewrites.protocol import PrimalDualPair, RewrittenProgram, complement_indices, scatter_add


def fold_singletons(program: LinearProgram) -> RewrittenProgram:
    """In postsolve, a column's reduced cost becomes the dual of the row that implies its active bound."""
    matrix, row_count = program.matrix, program.size.rows
    entries = np.flatnonzero((np.bincount(matrix.indices, minlength=row_count) == 1)[matrix.indices])
    rows, values = matrix.indices[entries], matrix.data[entries]
    columns = np.searchsorted(matrix.indptr, entries, side="right") - 1
    implied = np.array([program.row_lower[rows], program.row_upper[rows]]) / values
    implied_lower, implied_upper = np.where(values > 0, implied, implied[::-1])
    lower, upper = program.col_lower.copy(), program.col_upper.copy()
    np.maximum.at(lower, columns, implied_lower)
    np.minimum.at(upper, columns, implied_upper)
    # Bounds may cross by rounding alone. As rows they are left to the solver, which has a tolerance for that.
    crossed = lower > upper
    lower[crossed], upper[crossed] = program.col_lower[crossed], program.col_upper[crossed]
    folded = ~crossed[columns]
    if not folded.any():
        return RewrittenProgram(program)
    kept = complement_indices(rows[folded], row_count)
    rewritten = replace(
        program,
        matrix=matrix[kept],
        row_lower=program.row_lower[kept],
        row_upper=program.row_upper[kept],
        col_lower=lower,
        col_upper=upper,
    )

    def restore_solution(x: Vector, duals: Vector | None) -> PrimalDualPair:
        if duals is None:
            return x, None
        reduced = program.cost - duals @ rewritten.matrix
        on_lower = (reduced < 0 if program.maximize else reduced > 0)[columns]
        is_tight = np.where(on_lower, implied_lower == lower[columns], implied_upper == upper[columns])
        active = np.flatnonzero(folded & is_tight)
        active = active[np.unique(columns[active], return_index=True)[1]]
        restored = scatter_add(duals, kept, row_count)
        restored[rows[active]] = reduced[columns[active]] / values[active]
        return x, restored

    return RewrittenProgram(rewritten, restore_solution)
