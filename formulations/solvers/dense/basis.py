"""A basis of a BoxProgram: choosing the first one, and solving with it."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, qr

from formulations.core.program import Indices, Vector
from formulations.solvers.dense.box_program import NumericalError
from formulations.solvers.dense.matrices import (
    Matrix,
    count_groups,
    find_smallest,
    get_row_norms,
    split_groups,
    to_dense,
)

# A column with less than this fraction of its norm outside the span of others depends on them.
PIVOT_TOLERANCE = 1e-9
PROBE_COUNT = 8  # Random vectors that estimate the lengths of a sparse basis's edges, to about a quarter.


def choose_initial_basis(columns: Matrix, basis_scores: Vector) -> Indices:
    """Choose independent columns, preferring those with the highest `basis_scores`."""
    groups, rest = split_groups(columns)
    if groups is None:
        return _select_greedily(columns, basis_scores)
    # Each group needs one basic column, its key. The others are selected after eliminating the keys.
    entries = groups.tocoo()
    order = np.lexsort((entries.data**2 * basis_scores[entries.row], entries.col))
    best = order[np.diff(entries.col[order], append=-1) != 0]
    if len(best) < groups.shape[1]:
        raise NumericalError("the rows are linearly dependent")
    keys = entries.row[best].astype(np.intp)
    shares = sparse.csr_array((entries.data / entries.data[best][entries.col], entries.coords), groups.shape)
    return np.concatenate([keys, _select_greedily(rest - shares @ rest[keys], basis_scores)])


def _select_greedily(columns: Matrix, basis_scores: Vector) -> Indices:
    """Select columns by their distance from the span of those selected, times sqrt(basis_scores)."""
    k = columns.shape[1]
    lengths, weights = get_row_norms(columns), np.sqrt(basis_scores)
    basis, distances = np.empty(0, dtype=np.intp), lengths
    complement = None  # Orthonormal, and orthogonal to the columns chosen so far.
    while True:
        scores = distances * weights * (distances > PIVOT_TOLERANCE * lengths)
        candidates = find_smallest(-scores, k + k // 4 + 8)
        candidates = candidates[scores[candidates] > 0]
        rest = to_dense(columns[candidates])
        rest = rest if complement is None else rest @ complement
        if not len(chosen := _find_independent_rows(rest, weights[candidates], lengths[candidates])):
            raise NumericalError("the rows are linearly dependent")
        basis = np.concatenate([basis, candidates[chosen]])
        if len(basis) == k:
            return basis
        complement = qr(to_dense(columns[basis]).T, check_finite=False)[0][:, len(basis) :]
        ray = complement @ np.random.default_rng(len(basis)).standard_normal(k - len(basis))
        distances = np.abs(columns @ ray)


def _find_independent_rows(rows: Matrix, weights: Vector, lengths: Vector) -> Indices:
    """The rows that a pivoted QR factorisation selects, up to the first dependent one."""
    if not len(rows):
        return np.empty(0, dtype=np.intp)
    factor, order, *_ = lapack.dgeqp3((rows * weights[:, None]).T, overwrite_a=True)
    order = order[: min(rows.shape)] - 1
    adds = np.abs(factor.diagonal()) > PIVOT_TOLERANCE / 2 * (weights * lengths)[order]
    return order[np.logical_and.accumulate(adds)]


class DenseInverse:
    """The explicit inverse of the basis B = columns[basis]. Its columns are the edges of the vertex."""

    def __init__(self, columns: Matrix, basis: Indices) -> None:
        self._square = to_dense(columns[basis])
        self._factor, self._order, singular = lapack.dgetrf(self._square)
        if singular:
            raise NumericalError("the basis is singular")
        self._inverse = lapack.dgetri(self._factor, self._order)[0]

    def solve(self, costs: Vector) -> Vector:
        """B⁻¹ costs, refined once. Only for a basis that has not been changed."""
        dual = lapack.dgetrs(self._factor, self._order, costs)[0]
        return dual + self._inverse.dot(costs - self._square.dot(dual))

    def express_column(self, column: Vector) -> Vector:
        """The column as a combination of the basic ones."""
        return column.dot(self._inverse)

    def get_edge(self, row: int) -> Vector:
        return self._inverse[:, row].copy()

    def get_edge_norms(self) -> Vector:
        return get_row_norms(self._inverse.T)

    def replace_column(self, basis: Indices, row: int, entry: Vector) -> None:
        """Follow a change of `basis[row]` to the column that was expressed as `entry`."""
        edge = self._inverse[:, row] / entry[row]
        self._inverse -= edge[:, None] * entry
        self._inverse[:, row] = edge


class SparseInverse:
    """The same as a sparse LU factorisation, for a basis with groups, which makes that cheap to redo."""

    def __init__(self, columns: Matrix, basis: Indices) -> None:
        self._columns = columns
        self._probes = np.random.default_rng(0).standard_normal((len(basis), PROBE_COUNT))
        self._factorise_basis(basis)

    def _factorise_basis(self, basis: Indices) -> None:
        from scipy.sparse.linalg import splu

        self._square = self._columns[basis]
        try:
            self._factor = splu(self._square.tocsc(), permc_spec="NATURAL")  # The groups come first already.
        except RuntimeError as error:
            raise NumericalError("the basis is singular") from error

    def solve(self, costs: Vector) -> Vector:
        dual = self._factor.solve(costs)
        return dual + self._factor.solve(costs - self._square @ dual)

    def express_column(self, column: Vector) -> Vector:
        return self._factor.solve(column, trans="T")

    def get_edge(self, row: int) -> Vector:
        return self._factor.solve(np.eye(1, len(self._probes), row)[0])

    def get_edge_norms(self) -> Vector:
        return get_row_norms(self.express_column(self._probes)) / np.sqrt(PROBE_COUNT)

    def replace_column(self, basis: Indices, row: int, entry: Vector) -> None:
        self._factorise_basis(basis)


def invert_basis(columns: Matrix, basis: Indices) -> DenseInverse | SparseInverse:
    return (SparseInverse if count_groups(columns) else DenseInverse)(columns, basis)
