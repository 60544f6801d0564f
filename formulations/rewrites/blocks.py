"""The independent blocks of a program: the connected components of its rows, columns and sets."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from formulations.core.accounting import Elimination, eliminate_accounting_rows
from formulations.core.program import Indices, LinearProgram

# A solver call costs about a millisecond, so that very many blocks are solved in batches of small ones.
MAX_UNBATCHED_COUNT = 50
# In nonzeros. Presolve or the root node settles a small block, so it multiplies no search tree of its batch.
SMALL_BLOCK_SIZE, BATCH_SIZE = 20, 2000


class Block(NamedTuple):
    """A subprogram without an objective constant, and the indices of its rows and columns in the whole."""

    program: LinearProgram
    rows: Indices
    columns: Indices


@dataclass(frozen=True, eq=False)
class Partition:
    """The block of each row and column of `elimination.program`, in ascending order of size."""

    elimination: Elimination
    row_block: Indices
    column_block: Indices
    block_count: int

    def extract_blocks(self) -> list[Block]:
        """A fixed column may have entries in any block. They move to the right-hand side."""
        program = self.elimination.program
        rows, columns = (
            np.argsort(self.row_block, kind="stable"),
            np.argsort(self.column_block, kind="stable"),
        )
        boundaries = np.arange(self.block_count + 1)
        row_starts = np.searchsorted(self.row_block[rows], boundaries)
        column_starts = np.searchsorted(self.column_block[columns], boundaries)
        is_fixed = program.col_lower == program.col_upper
        shift = program.matrix @ np.where(is_fixed, program.col_lower, 0.0)
        matrix = (program.matrix @ sparse.diags_array(1.0 * ~is_fixed)).tocsc()[rows][:, columns]
        matrix.eliminate_zeros()
        matrix.sort_indices()
        local_index = (np.argsort(columns) - column_starts[self.column_block]).tolist()
        sets: list[list] = [[] for _ in range(self.block_count)]
        for sos in program.sos:
            local_sos = sos._replace(columns=tuple(local_index[column] for column in sos.columns))
            sets[self.column_block[sos.columns[0]]].append(local_sos)
        blocks = []
        for row_range, column_range, block_sets in zip(
            pairwise(row_starts), pairwise(column_starts), sets, strict=True
        ):
            own_rows, own_columns = rows[slice(*row_range)], columns[slice(*column_range)]
            subprogram = LinearProgram(
                program.cost[own_columns],
                matrix[slice(*row_range), slice(*column_range)],
                program.row_lower[own_rows] - shift[own_rows],
                program.row_upper[own_rows] - shift[own_rows],
                program.col_lower[own_columns],
                program.col_upper[own_columns],
                program.integer[own_columns],
                maximize=program.maximize,
                sos=tuple(block_sets),
            )
            blocks.append(Block(subprogram, own_rows, own_columns))
        return blocks


def partition_program(original: LinearProgram) -> Partition:
    """Accounting rows, free rows and fixed columns join no blocks."""
    from scipy.sparse.csgraph import connected_components

    elimination = eliminate_accounting_rows(original)
    program = elimination.program
    row_count, column_count, _ = program.size
    entries = program.matrix.tocoo()
    is_binding = np.isfinite(program.row_lower) | np.isfinite(program.row_upper)
    is_edge = is_binding[entries.row] & (program.col_lower != program.col_upper)[entries.col]
    neighbors = np.array([pair for sos in program.sos for pair in pairwise(sos.columns)], int).reshape(-1, 2)
    tails = np.r_[entries.col[is_edge], neighbors[:, 0]]
    heads = np.r_[column_count + entries.row[is_edge], neighbors[:, 1]]
    graph = sparse.coo_array((np.ones(len(tails), bool), (tails, heads)), (column_count + row_count,) * 2)
    component_count, labels = connected_components(graph, directed=False)
    sizes = np.bincount(labels[tails], minlength=component_count)
    component_block = _assign_blocks(sizes)
    node_block = component_block[labels]
    block_count = int(component_block.max(initial=0)) + 1
    return Partition(elimination, node_block[column_count:], node_block[:column_count], block_count)


def _assign_blocks(sizes: Indices) -> Indices:
    """Return the block of each component. One with at most one nonzero joins the first block."""
    order = np.argsort(sizes, kind="stable")
    ordered = sizes[order]
    starts_block = ordered > 1
    if starts_block.sum() > MAX_UNBATCHED_COUNT:
        starts_batch = np.diff(np.cumsum(ordered) // BATCH_SIZE, prepend=0) > 0
        is_first = np.cumsum(starts_block) == 1
        starts_block &= (ordered > SMALL_BLOCK_SIZE) | starts_batch | is_first
    blocks = np.empty(len(sizes), np.intp)
    blocks[order] = np.maximum(np.cumsum(starts_block) - 1, 0)
    return blocks
