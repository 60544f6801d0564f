"""The columns of [1, X] in the form that is cheapest to fit."""

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, Vector
from formulations.solvers.dense.matrices import (
    MAX_SPARSE_DENSITY,
    MIN_GROUPS,
    Matrix,
    compute_gram,
    get_row_norms,
    is_very_sparse,
    normalize_columns,
    round_scale,
    scale_columns,
    to_dense,
)
from formulations.solvers.dense.normal_equations import Cholesky, GroupedCholesky, NormalEquations
from formulations.solvers.dense.span import MAX_COLUMNS, RANK_TOLERANCE, Span

HIGHS_MIN_COLUMNS, HIGHS_MAX_GRAM_NONZEROS = 500, 64  # Measured on splines and on random patterns.
SAMPLE_SIZE = 64  # Rows that are sampled to estimate the density of X.


def build_span(X: Matrix, intercept: bool, precision: Vector | float = RANK_TOLERANCE) -> AnySpan | WideSpan:
    """The span of [1, X] without its dependent columns, unless X is too wide to find them."""
    m, n = X.shape
    is_tall = m >= n > MIN_GROUPS
    if is_tall and (sparse.issparse(X) or np.mean(X[:: m // SAMPLE_SIZE + 1] != 0) <= MAX_SPARSE_DENSITY):
        csr = sparse.csr_array(X, copy=True)
        csr.sum_duplicates()
        csr.eliminate_zeros()
        groups = _find_groups(csr)
        if len(groups) >= max(MIN_GROUPS, n / 4, n - MAX_COLUMNS):
            return GroupedSpan(csr, intercept, np.broadcast_to(precision, n), groups)
    return WideSpan(X, intercept) if sparse.issparse(X) and n > MAX_COLUMNS else Span(X, intercept, precision)


def should_prefer_highs(X: Matrix, span: AnySpan) -> bool:
    """Whether sparse factorisations are faster: with many columns, and a sparse Gram matrix."""
    is_candidate = span.dense_rank > HIGHS_MIN_COLUMNS and is_very_sparse(X)
    return is_candidate and (X.T @ X).nnz < HIGHS_MAX_GRAM_NONZEROS * X.shape[1]


def prepend_ones(X: Matrix) -> Matrix:
    """[1, X]."""
    ones = np.ones((X.shape[0], 1))
    if sparse.issparse(X):
        return sparse.hstack([sparse.csr_array(ones), X], format="csr")
    return np.hstack([ones, X])


def _find_groups(X: Matrix) -> Indices:
    """The longest run of columns that share no row, such as the dummies of the largest factor."""
    n = X.shape[1]
    same_row = np.ones(X.nnz + 1, dtype=bool)
    same_row[X.indptr] = False
    later = np.flatnonzero(same_row)
    ends = np.full(n, n, dtype=X.indices.dtype)
    np.minimum.at(ends, X.indices[later - 1], X.indices[later])
    ends = np.minimum.accumulate(ends[::-1])[::-1]
    start = int(np.argmax(ends - np.arange(n)))
    # The last is left to the test of dependence, which drops it if the set is full and there is an intercept.
    return start + np.flatnonzero(np.bincount(X.indices, minlength=n)[start : ends[start]])[:-1]


class _ProjectedSpan(Span):
    """A Span of what the `groups`, columns that share no row, cannot explain. Its `get_rows` stay sparse."""

    def __init__(self, X: Matrix, precision: Vector, groups: Matrix) -> None:
        self._groups, self._squares = groups, groups.power(2).sum(axis=0)
        super().__init__(X, False, precision)

    def fit_groups(self, vector: Vector) -> Vector:
        """The weights that bring the groups closest to the vector."""
        return vector @ self._groups / self._squares

    def multiply(self, weights: Vector) -> Vector:
        # Projected twice, since most of the vector may cancel.
        return self._remove_groups(self._remove_groups(super().multiply(weights)))

    def multiply_left(self, vector: Vector) -> Vector:
        return super().multiply_left(self._remove_groups(vector))

    def _remove_groups(self, vector: Vector) -> Vector:
        return vector - self._groups @ self.fit_groups(vector)

    def _adjust_gram(self, products: Matrix) -> Matrix:
        return products - compute_gram(self._groups.T.tocsr() @ self._X, 1 / self._squares)


class GroupedSpan:
    """A Span for an X with many columns that share no row: A = [those, a Span of the others], sparse.

    No work here grows with the square of their number.
    """

    def __init__(self, X: Matrix, intercept: bool, precision: Vector, groups: Indices) -> None:
        self.m, self.intercept = X.shape[0], int(intercept)
        if intercept:
            X, precision, groups = prepend_ones(X), np.append(RANK_TOLERANCE, precision), groups + 1
        self._groups, self._others = groups, np.setdiff1d(np.arange(X.shape[1]), groups)
        first, units = normalize_columns(X[:, groups])
        norms = round_scale(get_row_norms(first.T))
        first, self._units = scale_columns(first, 1 / norms), units * norms
        others = X[:, self._others]
        self._raw = others if is_very_sparse(others) else to_dense(others)
        self._rest = _ProjectedSpan(self._raw, precision[self._others], first)
        self._A = sparse.hstack([first, sparse.csr_array(self._rest.get_rows())], format="csr")
        self.rank, self.dense_rank = self._A.shape[1], self._rest.rank
        self.has_remainders = self._rest.has_remainders
        dropped = self._others[self._rest.dropped_columns]
        self.dropped_columns = dropped[dropped >= self.intercept] - self.intercept
        self._equations = NormalEquations(self._A)
        self._normal = self.factorise(np.ones(self.m))

    def get_rows(self, indices: Indices | None = None) -> Matrix:
        return self._A if indices is None else self._A[indices]

    def multiply(self, weights: Vector) -> Vector:
        return self._A @ weights

    def get_residuals(self, target: Vector, weights: Vector) -> Vector:
        return target - self._A @ weights

    def multiply_left(self, vector: Vector) -> Vector:
        return vector @ self._A

    def get_squared_norms(self, directions: Matrix) -> Vector:
        return get_row_norms(self._A @ directions) ** 2

    def whiten(self, directions: Matrix) -> Matrix:
        return self._normal.whiten(directions)

    def factorise(self, weights: Vector) -> Cholesky | GroupedCholesky:
        return self._equations.factorise(weights)

    def fit_least_squares(self, target: Vector) -> Vector:
        return self._normal.solve(target @ self._A)

    def get_projection_norm(self, vector: Vector) -> float:
        return float(np.linalg.norm(self.multiply(self.fit_least_squares(vector))))

    def get_coefficients(self, weights: Vector) -> Vector:
        first, last = np.split(weights, [len(self._groups)])
        coefficients = np.empty(len(self._groups) + len(self._others))
        coefficients[self._others] = others = self._rest.get_coefficients(last)
        if self.has_remainders:  # Those had the groups projected out, whose coefficients make up for it.
            first = first - self._rest.fit_groups(self._rest.get_residuals(self._raw @ others, last))
        coefficients[self._groups] = first / self._units
        return coefficients


AnySpan = Span | GroupedSpan


class WideSpan:
    """The matrix A = [1, X - centers] / units. Unlike those of a Span, its columns may be dependent."""

    has_remainders = False
    dropped_columns = np.empty(0, dtype=np.intp)

    def __init__(self, X: Matrix, intercept: bool) -> None:
        m, n = X.shape
        self.intercept, self.rank = int(intercept), int(intercept) + n
        self._centers = np.zeros(n)
        if intercept:
            # A column with a large offset has no zeros, so centring it costs no sparsity.
            full = np.bincount(X.indices, minlength=n) >= m
            self._centers[full] = X[[0]].toarray()[0, full]
            X = prepend_ones(X - sparse.csr_array(np.ones((m, 1))) @ sparse.csr_array(self._centers[None]))
        self._A, self._units = normalize_columns(X)

    def get_rows(self) -> Matrix:
        return self._A

    def get_projection_norm(self, vector: Vector) -> float:
        """The longest of the vector's projections on single columns."""
        lengths = np.sqrt(self._A.power(2).sum(axis=0))
        return float(np.max(np.abs(vector @ self._A) / np.maximum(lengths, 1.0)))

    def get_coefficients(self, weights: Vector) -> Vector:
        """The coefficients of [1, X] that give A @ weights."""
        coefficients = weights / self._units
        coefficients[0] -= self._centers @ coefficients[self.intercept :]
        return coefficients
