"""A well-conditioned basis of a tall matrix's columns, without copying the matrix.

The normal equations square the condition number, so the kernel needs columns that are far from dependent.
Most data has them already, which the Gram matrix shows. A *weak* column, one close to the span of those
before it (a timestamp beside an intercept, a high power, a duplicate), is replaced by what is left of it
after projecting them out, computed from the data. If only rounding is left, the column is dropped.
Columns are taken in order, as in Gram-Schmidt, so appending a column never drops an earlier one.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack, qr

from formulations.core.program import Indices, Vector
from formulations.solvers.dense.box_program import NumericalError
from formulations.solvers.dense.matrices import (
    EPSILON,
    Matrix,
    compute_gram,
    get_column_maxima,
    get_norm,
    get_residuals,
    get_row_norms,
    iter_blocks,
    iter_slices,
    normalize_columns,
    round_scale,
    scale_columns,
    take_rows,
    to_dense,
)
from formulations.solvers.dense.normal_equations import Cholesky

Square = NDArray[np.float64]

MAX_COLUMNS = 2000  # Past this, a dense k x k factorisation in each iteration loses to sparse methods.
MAX_AMPLIFICATION = 1e3  # Of rounding error, by orthogonalising a column. Squared, it leaves ten digits.
# What is left of a dependent column, relative to the terms that cancelled: data written with 15 digits fits.
RANK_TOLERANCE = 32 * EPSILON
INTEGER_RANK_TOLERANCE = 4 * EPSILON  # The same for a column of integers, which lose no digits as text.
INTEGER_SAMPLE_SIZE = 200  # Rows that are sampled to detect such a column.
SAFE_SQUARE_RANGE = (1e-200, 1e200)  # A sum of squares outside it may have underflowed or overflowed.
WIDE_COLUMN_COUNT = 300  # With more columns than this and than rows, trying each column in turn is too slow.
MAX_PASSES = 20  # For one column. Each pass gains at least three digits, so six exhaust float64.


class Span:
    """The matrix A = [1, X[:, kept], remainders] / norms, with independent columns that span [1, X].

    The column of ones is there only if `intercept`. `precision` is how far, relative to its size, each column
    of X may be from a combination of the others and still count as one.
    """

    def __init__(self, X: Matrix, intercept: bool, precision: Vector | float = RANK_TOLERANCE) -> None:
        self.m, self.intercept = X.shape[0], int(intercept)
        self._X, self._kept = X, _find_candidate_columns(X)
        self._remainders = np.empty((self.m, 0))
        self._units = np.ones(self.intercept + X.shape[1])
        products = self._compute_initial_gram()
        self._positions = np.concatenate([np.arange(self.intercept), self.intercept + self._kept])
        # [1, X][:, positions] = (A * norms) @ triangle, with the columns of A put in the order of X.
        self._triangle, self._order = np.eye(len(products), order="F"), np.arange(len(products))
        lengths = np.sqrt(products.diagonal())
        self._norms = round_scale(lengths)  # Powers of two scale without rounding, so ties stay exact.
        products = self._adjust_gram(products)
        self._whitener = _whiten_leading_columns(products / (self._norms[:, None] * self._norms))
        if len(self._whitener) < len(products):
            precisions = np.append([INTEGER_RANK_TOLERANCE] * self.intercept, _refine_precision(X, precision))
            self._orthogonalise_columns(products, lengths * precisions[self._positions])
        counts = np.bincount(self._positions[self._order], minlength=len(self._units))
        self.dropped_columns = np.flatnonzero(counts[self.intercept :] == 0)

    @property
    def rank(self) -> int:
        return len(self._norms)

    dense_rank = rank  # The size of the dense part of the normal equations, which here is all of them.

    @property
    def has_remainders(self) -> bool:
        return bool(self._remainders.shape[1])

    def multiply(self, weights: Vector) -> Vector:
        """A @ weights."""
        return self.get_residuals(np.zeros(self.m), -weights)

    def get_residuals(self, target: Vector, weights: Vector) -> Vector:
        """target - A @ weights."""
        offset, slopes, rest = self._split_weights(weights / self._norms)
        residuals = get_residuals(self._X, target, slopes, offset)
        if len(rest):
            for block, part in iter_blocks(self._remainders):
                residuals[block] -= part @ rest
        return residuals

    def whiten(self, directions: Square) -> Square:
        """T @ directions, for a T that makes A @ T orthonormal."""
        return self._whitener @ directions

    def factorise(self, weights: Vector) -> Cholesky:
        """The factors of A' diag(weights) A."""
        if sparse.issparse(self._X):
            return Cholesky(compute_gram(self.get_rows(), weights))
        all_rows = np.arange(self.m)
        total = np.zeros((self.rank, self.rank))
        for block in iter_slices(self.m, self.rank):
            total += compute_gram(self.get_rows(all_rows[block]), weights[block])
        return Cholesky(total)

    def get_squared_norms(self, directions: Square) -> Vector:
        """The squared norm of each row of A @ directions, computed in blocks."""
        offset, slopes, rest = self._split_weights(directions / self._norms[:, None])
        squares, ones = np.empty(self.m), np.ones(directions.shape[1])
        for block, part in iter_blocks(self._X):
            product = part @ slopes
            if len(rest):
                product += self._remainders[block] @ rest
            # |p + offset|² multiplied out, since NumPy is slow to add a short row to many.
            squares[block] = product @ (2 * offset)
            squares[block] += np.square(product, out=product) @ ones
        squares += offset @ offset
        return squares

    def multiply_left(self, vector: Vector) -> Vector:
        """A' vector."""
        ones = [vector.sum()] if self.intercept else []
        products = np.zeros(self._X.shape[1])
        for block, part in iter_blocks(self._X):
            products += vector[block] @ part
        return np.concatenate([ones, products[self._kept], vector @ self._remainders]) / self._norms

    def get_projection_norm(self, vector: Vector) -> float:
        """The length of the vector's projection on the span."""
        return get_norm(self.multiply_left(vector) @ self._whitener)

    def get_rows(self, indices: Indices | None = None) -> Matrix:
        """A[indices], sparse if X is. A dense one is in Fortran order, in which short rows scale fastest."""
        count = self.m if indices is None else len(indices)
        kept = slice(None) if len(self._kept) == self._X.shape[1] else self._kept
        if sparse.issparse(self._X):
            indices = np.arange(count) if indices is None else indices
            pieces = np.ones((count, self.intercept)), self._X[indices][:, kept], self._remainders[indices]
            joined = sparse.hstack([sparse.csr_array(piece) for piece in pieces], format="csr")
            return scale_columns(joined, 1 / self._norms)
        first = self.intercept + len(self._kept)
        joined = np.empty((count, self.rank), order="F")
        joined[:, : self.intercept] = 1
        for block in iter_slices(count, self._X.shape[1]):
            part = self._X[block] if indices is None else take_rows(self._X, indices[block])
            joined[block, self.intercept : first] = part[:, kept]
        if self.has_remainders:
            joined[:, first:] = self._remainders if indices is None else self._remainders[indices]
        joined *= 1 / self._norms
        return joined

    def fit_least_squares(self, target: Vector) -> Vector:
        """The weights that bring A @ weights closest to `target`."""
        return self._whitener @ (self.multiply_left(target) @ self._whitener)

    def get_coefficients(self, weights: Vector) -> Vector:
        """The coefficients of [1, X] that give A @ weights."""
        ordered, coefficients = np.zeros(len(self._positions)), np.zeros(len(self._units))
        ordered[self._order] = weights / self._norms
        # Back substitution keeps A @ weights accurate, which a product with the inverse would not.
        coefficients[self._positions] = _solve_triangle(self._triangle, ordered)
        return coefficients / self._units

    def transform_rhs(self, products: Vector) -> Vector:
        """A'x, given [1, X]'x."""
        ordered = _solve_triangle(self._triangle, (products / self._units)[self._positions], transpose=True)
        return ordered[self._order] / self._norms

    def _split_weights(self, weights: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """The weights of the ones, of every column of X, and of the remainders."""
        first = self.intercept + len(self._kept)
        slopes = np.zeros((self._X.shape[1], *weights.shape[1:]))
        slopes[self._kept] = weights[self.intercept : first]
        return weights[: self.intercept].sum(axis=0), slopes, weights[first:]

    def _compute_initial_gram(self) -> Square:
        X = self._X if len(self._kept) == self._X.shape[1] else self._X[:, self._kept]
        products = _compute_bordered_gram(X)
        squares = products.diagonal()[1:]
        unsafe = ~((squares > SAFE_SQUARE_RANGE[0]) & (squares < SAFE_SQUARE_RANGE[1]))
        if unsafe.any() and (largest := get_column_maxima(X[:, unsafe])).any():
            self._units[self.intercept + self._kept[unsafe]] *= round_scale(largest)
            self._X = scale_columns(self._X, 1 / self._units[self.intercept :])
            return self._compute_initial_gram()
        return products if self.intercept else products[1:, 1:]

    def _adjust_gram(self, products: Square) -> Square:
        """For a subclass that works modulo other columns: the Gram matrix with those projected out."""
        return products

    def _orthogonalise_columns(self, products: Square, noise: Vector) -> None:
        """Replace each weak column by its remainder, or drop it if that is within the columns' `noise`.

        `products` is the Gram matrix. It and the other local arrays keep the columns in the order of X.
        """
        k, head = len(products), len(self._whitener)
        candidates, norms = self._kept, self._norms
        whitener, storage = np.pad(self._whitener, (0, k - head)), np.empty((0, self.m))
        order, first = np.arange(k), k  # A is the columns `order`, of which the `first` are unchanged.
        for j in range(head, k):
            for _ in range(MAX_PASSES):
                shared = products[j] / (norms[j] * norms) @ whitener
                weights = -whitener @ shared
                weights[j] = 1
                square = products[j, j] / norms[j] ** 2 - shared @ shared
                if square * MAX_AMPLIFICATION**2 > weights @ weights:
                    whitener[:, j] = weights / np.sqrt(square)
                    break
                offset_square = products[0, j] ** 2 / self.m if self.intercept else 0.0
                if self.intercept and offset_square > (1 - MAX_AMPLIFICATION**-2) * products[j, j]:
                    # A large offset is subtracted by itself, which rounds nothing.
                    weights[:j] = 0
                    weights[0] = -products[0, j] / self.m * norms[0] / norms[j]
                else:  # Project once more, from the data: the Gram matrix has few digits.
                    shared = self.multiply_left(self.multiply(weights[order])) @ whitener[order]
                    weights -= whitener @ shared
                weights *= norms[j]
                self._triangle[:j, j] -= weights[:j] / norms[:j]
                remainder = self.multiply(weights[order])
                terms = _solve_triangle(self._triangle, np.eye(1, k, j)[0])  # Of the remainder, in [1, X].
                is_independent = get_norm(remainder) > noise @ np.abs(terms)
                first -= j in order[:first]
                order = np.append(order[order != j], np.full(int(is_independent), j))
                # Resized in place: a copy for each column would take quadratic time and twice the memory.
                storage.resize((len(order) - first, self.m), refcheck=False)
                self._kept = candidates[order[self.intercept : first] - self.intercept]
                self._remainders, norms[j] = storage.T, round_scale(get_norm(remainder))
                self._norms = norms[order]
                if not is_independent:
                    break
                storage[-1] = remainder
                products[j, order] = products[order, j] = self.multiply_left(remainder) * self._norms
            else:
                raise NumericalError("the columns could not be made independent")
        self._whitener, self._order = whitener[np.ix_(order, order)], order


def _solve_triangle(triangle: Square, rhs: Vector, transpose: bool = False) -> Vector:
    """Solve with a unit upper triangular matrix, or with its transpose."""
    return lapack.dtrtrs(triangle, rhs, trans=transpose, unitdiag=True)[0] if len(rhs) else rhs


def _refine_precision(X: Matrix, precision: Vector | float) -> Vector:
    """`precision` for each column, lowered from the default for a column of integers."""
    rows = to_dense(X[:: X.shape[0] // INTEGER_SAMPLE_SIZE + 1])
    is_integer = (rows == rows.round()).all(axis=0) & rows.any(axis=0)
    return np.where(is_integer & (precision == RANK_TOLERANCE), INTEGER_RANK_TOLERANCE, precision)


def _compute_bordered_gram(X: Matrix) -> Square:
    """[1, X]'[1, X], reading X from memory once."""
    m, n = X.shape
    products = np.zeros((n + 1, n + 1))
    products[0, 0] = m
    for _, part in iter_blocks(X):
        products[0, 1:] += np.ones(part.shape[0]) @ part
        products[1:, 1:] += to_dense(part.T @ part)
    products[:, 0] = products[0]
    return products


def _find_candidate_columns(X: Matrix) -> Indices:
    """All columns, unless the Gram matrix would be much larger than X: then m that span the rest."""
    m, n = X.shape
    if n <= max(m, WIDE_COLUMN_COUNT) or not m:
        return np.arange(n if m else 0)
    order = qr(to_dense(normalize_columns(X)[0]), mode="r", pivoting=True)[1]
    return np.sort(order[:m])


def _whiten_leading_columns(products: Square) -> Square:
    """The triangular T with T'(A'A)T = I, for the columns before the first weak one: usually all."""
    if not len(products):
        return products
    factor, failed = lapack.dpotrf(products)
    if failed:
        return _whiten_leading_columns(products[: failed - 1, : failed - 1])
    inverse = lapack.dtrtri(factor)[0]
    count = np.count_nonzero(np.logical_and.accumulate(get_row_norms(inverse.T) < MAX_AMPLIFICATION))
    return inverse[:count, :count]
