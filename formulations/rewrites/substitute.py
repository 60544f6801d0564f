"""`substitute`: a free variable that an equation defines is replaced by its definition."""

from functools import partial

import numpy as np

from formulations.core.program import Indices, LinearProgram
from formulations.errors import UnsupportedError
from formulations.rewrites.elimination import eliminate_columns
from formulations.rewrites.protocol import Rewrite, RewrittenProgram
from formulations.solvers.protocol import Settings

# A definition is copied into each row that uses it, so one of the two must have at most this many entries.
MAX_SHORT_ROW_LENGTH = 4
# Each pass handles definitions that depend on others. Many would fill the matrix of a long chain of states.
MAX_PASSES = 3
# A pivot below this fraction of the largest entry of its row, and of its column, would magnify rounding.
PIVOT_THRESHOLD = 1e-4


class Substitute(Rewrite):
    name = "substitute"
    summary = "replaces free variables by the equations that define them"

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        """Turns the sparse bounding form of a fit into its bounding form."""
        result = RewrittenProgram(program)
        for _ in range(MAX_PASSES):
            rows, columns = _select_pivots(result.program)
            if not len(rows):
                break
            result = result.chain_rewrite(partial(eliminate_columns, rows=rows, columns=columns))
        if result.program is program:
            raise UnsupportedError("No equation defines a free variable that is cheap to substitute.")
        return result


def _select_pivots(program: LinearProgram) -> tuple[Indices, Indices]:
    """Equations, each with a free column that is in none of the others. Prefers the least fill-in."""
    matrix, is_equation = program.matrix, program.row_lower == program.row_upper
    free = np.isinf(program.col_lower) & np.isinf(program.col_upper) & ~program.integer
    row_lengths = np.bincount(matrix.indices, minlength=len(is_equation))
    column_lengths = np.diff(matrix.indptr)
    is_short_row = is_equation & (row_lengths <= MAX_SHORT_ROW_LENGTH)
    is_short_column = column_lengths <= MAX_SHORT_ROW_LENGTH
    candidates = np.flatnonzero(free & (is_short_column | is_short_row.any()))
    entries = matrix[:, candidates].tocoo()
    rows, columns = entries.row, candidates[entries.col]
    usable = np.flatnonzero(is_short_row[rows] | (is_equation[rows] & is_short_column[columns]))
    rows, columns = rows[usable], columns[usable]
    if not len(rows):
        return rows, columns
    row_max, column_max = np.zeros(len(row_lengths)), np.zeros(len(candidates))
    np.maximum.at(row_max, matrix.indices, np.abs(matrix.data))
    np.maximum.at(column_max, entries.col, np.abs(entries.data))
    scale = np.minimum(row_max[rows], column_max[entries.col[usable]])
    stable = np.abs(entries.data[usable]) >= PIVOT_THRESHOLD * scale
    rows, columns = rows[stable], columns[stable]
    # Break ties at random: in index order, each pivot of a chain would conflict with the previous one.
    fill = (row_lengths[rows] - 1) * (column_lengths[columns] - 1)
    order = np.argsort(fill + np.random.default_rng(0).random(len(fill)))
    for indices in (columns, rows):
        order = order[np.sort(np.unique(indices[order], return_index=True)[1])]
    rows, columns = rows[order], columns[order]
    block = matrix[:, columns][rows].tocoo()
    conflicts = np.maximum(block.row, block.col)[block.row != block.col]
    return np.delete(rows, conflicts), np.delete(columns, conflicts)
