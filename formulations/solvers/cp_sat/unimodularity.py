"""A linear-time sufficient test of total unimodularity.

With a totally unimodular matrix and integral right-hand sides, every vertex is integral (Hoffman and Kruskal,
1956). The test recognises the incidence matrix of a directed graph, which is a network flow, and its
transpose, which is a system of difference constraints, up to signs, row scales and unit rows and columns.
"""

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, Vector

# Relative error of a coefficient that was scaled and then written to a file with 15 significant digits.
DATA_ERROR = 2e-14
# Each round removes one layer of slack columns and bound rows. Further layers only make the test fail.
PEELING_ROUNDS = 4


def reduce_rows(operation: np.ufunc, values: np.ndarray, indptr: Indices, default: float) -> np.ndarray:
    """Reduce the `values` of each row of a CSR matrix with `operation`. An empty row gets `default`."""
    result, is_filled = np.full(len(indptr) - 1, default, values.dtype), np.diff(indptr) > 0
    result[is_filled] = operation.reduceat(values, indptr[:-1][is_filled])
    return result


def find_unimodular_scales(matrix: sparse.csr_array) -> Vector | None:
    """Return the divisor of each row (0 if it is empty) that makes `matrix` totally unimodular, or None."""
    magnitudes = np.abs(matrix.data)
    scales = reduce_rows(np.maximum, magnitudes, matrix.indptr, 0.0)
    if (reduce_rows(np.minimum, magnitudes, matrix.indptr, 0.0) < scales * (1 - DATA_ERROR)).any():
        return None
    for _ in range(PEELING_ROUNDS):
        matrix = matrix[np.diff(matrix.indptr) > 1]
        is_shared = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 1
        if _is_difference_system(matrix) or _is_difference_system(matrix[:, is_shared].T.tocsr()):
            return scales
        matrix = matrix[:, is_shared]
    return None


def _is_difference_system(matrix: sparse.csr_array) -> bool:
    """Whether each row has two entries, whose signs are opposite after some columns are negated."""
    if (np.diff(matrix.indptr) != 2).any():
        return False
    is_sum = (matrix.data[::2] > 0) == (matrix.data[1::2] > 0)
    if not is_sum.any():
        return True
    from scipy.sparse.csgraph import connected_components

    # Node 2j is column j and node 2j + 1 its negation. No path may lead from a column to its negation.
    tails, heads = 2 * matrix.indices[::2], 2 * matrix.indices[1::2] + is_sum
    edges, node_count = (np.r_[tails, tails ^ 1], np.r_[heads, heads ^ 1]), 2 * matrix.shape[1]
    graph = sparse.coo_array((np.ones(2 * len(tails)), edges), shape=(node_count, node_count))
    labels = connected_components(graph, directed=False)[1]
    return bool((labels[::2] != labels[1::2]).all())
