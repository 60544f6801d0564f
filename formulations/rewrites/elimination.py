"""Solving equations for some of their columns: the step that `substitute`, `split` and `pair` share."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, LinearProgram, Vector
from formulations.rewrites.protocol import PrimalDualPair, RewrittenProgram, complement_indices, scatter_add

# Terms that cancel to this fraction of their magnitude count as zero. Model files keep 12 digits or more.
CANCELLATION_TOLERANCE = 1e-10


def eliminate_columns(
    program: LinearProgram, rows: Indices, columns: Indices, inverse: sparse.sparray | None = None
) -> RewrittenProgram:
    """Solve the equations `rows` for `columns`, and substitute the result in every other row.

    x[columns] = constant + definitions x[other columns]

    The bounds of an eliminated column become a row. `inverse` is that of matrix[rows, columns], and is needed
    only if that block is not diagonal.
    """
    row_count, column_count, _ = program.size
    kept_rows, kept_columns = complement_indices(rows, row_count), complement_indices(columns, column_count)
    eliminated, remaining = program.matrix[:, columns].tocsr(), program.matrix[:, kept_columns].tocsr()
    if inverse is None:
        inverse = sparse.diags_array(1 / eliminated[rows].diagonal())
    inverse = inverse.tocsr()
    definitions, constant = -inverse @ remaining[rows], inverse @ program.row_lower[rows]
    references, cost = eliminated[kept_rows], program.cost[columns]
    lower, upper = program.col_lower[columns], program.col_upper[columns]
    bounded = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
    shift = np.concatenate([references @ constant, constant[bounded]])
    substituted = _add_matrices(remaining[kept_rows], references @ definitions)
    rewritten = replace(
        program,
        cost=program.cost[kept_columns] + cost @ definitions,
        matrix=sparse.vstack([substituted, definitions[bounded]]).tocsc(),
        row_lower=np.concatenate([program.row_lower[kept_rows], lower[bounded]]) - shift,
        row_upper=np.concatenate([program.row_upper[kept_rows], upper[bounded]]) - shift,
        col_lower=program.col_lower[kept_columns],
        col_upper=program.col_upper[kept_columns],
        integer=program.integer[kept_columns],
        offset=program.offset + float(cost @ constant),
    )

    def restore_solution(x: Vector, duals: Vector | None) -> PrimalDualPair:
        values = scatter_add(x, kept_columns, column_count)
        values[columns] = constant + definitions @ x
        if duals is None:
            return values, None
        kept_duals, bound_duals = np.split(duals, [len(kept_rows)])
        reduced_costs = scatter_add(bound_duals, bounded, len(columns))
        restored = scatter_add(kept_duals, kept_rows, row_count)
        restored[rows] = (cost - kept_duals @ references - reduced_costs) @ inverse
        return values, restored

    return RewrittenProgram(rewritten, restore_solution)


def _add_matrices(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """The sum, without the rounding that is left where two entries cancel."""
    total = first + second
    if first.multiply(second).nnz:
        total = total.multiply(abs(total) > CANCELLATION_TOLERANCE * abs(first))
    return total
