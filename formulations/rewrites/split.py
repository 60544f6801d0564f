"""`split`: a pair of rows that bounds an absolute value becomes one equation with two parts.

    a·x + t >= b              a·x + above - below = b
    a·x - t <= b      →       above + below = t,   above, below >= 0

A `t` that belongs to one pair is then replaced by the sum of the parts.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from formulations.core.program import LinearProgram, Vector
from formulations.errors import UnsupportedError
from formulations.rewrites.absolute_values import RowPairs, find_pairs, replace_data
from formulations.rewrites.elimination import CANCELLATION_TOLERANCE, eliminate_columns
from formulations.rewrites.protocol import (
    PrimalDualPair,
    Rewrite,
    RewrittenProgram,
    complement_indices,
    scatter_add,
)
from formulations.solvers.protocol import Settings


class Split(Rewrite):
    name = "split"
    summary = "turns a pair of rows that bounds an absolute value into a split"

    def apply(self, program: LinearProgram, settings: Settings) -> RewrittenProgram:
        """Turns the bounding form of a fit into its splitting form, which holds the data once."""
        pairs = find_pairs(program)
        if not len(pairs.first.rows):
            raise UnsupportedError("No two rows bound an absolute value.")
        with_slacks = _add_sum_and_difference_rows(program, pairs)
        return with_slacks.chain_rewrite(partial(_eliminate_bound_columns, pairs=pairs))


def _add_sum_and_difference_rows(program: LinearProgram, pairs: RowPairs) -> RewrittenProgram:
    """Give each row of a pair a slack. The rows' difference is then the equation, and their sum defines t.

    The new rows come last, differences before sums, and so do the slacks.
    """
    first, second = pairs.first, pairs.second
    (row_count, column_count, _), pair_count = program.size, len(first.rows)
    kept = complement_indices(np.concatenate([first.rows, second.rows]), row_count)
    # Each row is weighted by the other's coefficient of t, which cancels t in the difference.
    first_slopes, second_slopes = (side.matrix.data[pairs.bound_entries] for side in (first, second))
    fraction = first_slopes / (first_slopes + second_slopes)
    weights = [(1 - fraction, -fraction), (np.ones(pair_count), np.ones(pair_count))]

    pattern = first.matrix
    total = pattern.data + second.matrix.data
    total[np.abs(total) <= CANCELLATION_TOLERANCE * np.abs(pattern.data)] = 0.0
    difference = pattern.data - np.repeat(fraction, np.diff(pattern.indptr)) * total
    difference[pairs.bound_entries] = 0.0
    blocks = [replace_data(pattern, data) for data in (difference, total)]
    matrix = sparse.vstack([program.matrix[kept].tocsr(), *blocks], format="csr")
    matrix.eliminate_zeros()
    mixing = sparse.block_array([[sparse.diags_array(weight) for weight in row] for row in weights])
    slacks = sparse.vstack([sparse.csc_array((len(kept), 2 * pair_count)), -mixing], format="csc")
    sides = mixing @ np.concatenate([first.sides, second.sides])
    sides[pair_count:][np.abs(sides[pair_count:]) <= CANCELLATION_TOLERANCE * np.abs(first.sides)] = 0.0
    zeros = np.zeros(2 * pair_count)
    rewritten = replace(
        program,
        cost=np.concatenate([program.cost, zeros]),
        matrix=sparse.hstack([matrix.tocsc(), slacks], format="csc"),
        row_lower=np.concatenate([program.row_lower[kept], sides]),
        row_upper=np.concatenate([program.row_upper[kept], sides]),
        col_lower=np.concatenate([program.col_lower, zeros]),
        col_upper=np.concatenate([program.col_upper, zeros + np.inf]),
        integer=np.concatenate([program.integer, zeros > 0]),
    )
    row_indices = np.concatenate([kept, first.rows, second.rows])
    factors = np.concatenate([first.factors, second.factors])

    def restore_solution(x: Vector, duals: Vector | None) -> PrimalDualPair:
        if duals is None:
            return x[:column_count], None
        pair_duals = factors * (duals[len(kept) :] @ mixing)
        row_duals = np.concatenate([duals[: len(kept)], pair_duals])
        return x[:column_count], scatter_add(row_duals, row_indices, row_count)

    return RewrittenProgram(rewritten, restore_solution)


def _eliminate_bound_columns(program: LinearProgram, pairs: RowPairs) -> RewrittenProgram:
    """Eliminate each t that one sum alone defines, without the bound that its parts imply, such as t >= 0."""
    pair_count = len(pairs.first.rows)
    sums = np.arange(program.size.rows - pair_count, program.size.rows)
    block, columns = program.matrix[sums], pairs.first.matrix.indices[pairs.bound_entries]
    is_exclusive = (np.diff(block.indptr)[columns] == 1) & ~program.integer[columns]
    is_exclusive &= np.bincount(block.indices, minlength=pair_count) == 3  # t and the two parts
    entries = pairs.bound_entries[is_exclusive]
    slopes = pairs.first.matrix.data[entries] + pairs.second.matrix.data[entries]
    sums, columns = sums[is_exclusive], columns[is_exclusive]
    implied = program.row_lower[sums] / slopes
    lower, upper = program.col_lower.copy(), program.col_upper.copy()
    lower[columns[(slopes > 0) & (lower[columns] <= implied)]] = -np.inf
    upper[columns[(slopes < 0) & (upper[columns] >= implied)]] = np.inf
    return eliminate_columns(replace(program, col_lower=lower, col_upper=upper), sums, columns)
