"""Operations on tall matrices, dense or sparse, that make no temporary of the matrix's size."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import ThreadpoolController

from formulations.core.program import Indices, Vector
from formulations.errors import InputError

Matrix = Any  # A two-dimensional NumPy array, or a SciPy CSR array.

EPSILON = float(np.finfo(float).eps)
MAX_SPARSE_DENSITY = 0.1  # The density above which syrk is faster than a sparse product.
MIN_GROUPS = 60  # Measured: from this many columns that share no row, eliminating them saves time.
BLOCK_ENTRIES = 2**16  # Passes work on this many entries at a time, which keeps temporaries in the cache.


def iter_slices(rows: int, width: int) -> Iterator[slice]:
    """Slices of the rows of a tall matrix that each fit in the cache."""
    step = max(BLOCK_ENTRIES // max(width, 1), width)
    return (slice(start, start + step) for start in range(0, rows, step))


def iter_blocks(matrix: Matrix) -> Iterator[tuple[slice, Matrix]]:
    """The matrix in blocks. A sparse one is a single block, since slicing would copy it."""
    if not isinstance(matrix, np.ndarray) or matrix.size <= BLOCK_ENTRIES:
        return iter([(slice(None), matrix)])
    return ((block, matrix[block]) for block in iter_slices(*matrix.shape))


def get_residuals(X: Matrix, y: Vector, slopes: Vector, offset: float) -> Vector:
    """y - (X @ slopes + offset)."""
    result = np.empty(len(y))
    for block, part in iter_blocks(X):
        fitted = part @ slopes
        fitted += offset
        np.subtract(y[block], fitted, out=result[block])
    return result


def round_scale(sizes: Any) -> Any:
    """The powers of two just below `sizes`, which scale without rounding; a half for zero."""
    return np.ldexp(0.5, np.maximum(np.frexp(sizes)[1], sys.float_info.min_exp))


def clip(values: Vector, lower: Vector | float, upper: Vector | float) -> Vector:
    """np.clip, without the checks that take most of its time on a short vector."""
    clipped = np.maximum(values, lower)
    return np.minimum(clipped, upper, out=clipped)


def get_column_maxima(X: Matrix) -> Vector:
    """The largest absolute value in each column."""
    largest = np.maximum(to_dense(X.max(axis=0)), -to_dense(X.min(axis=0))).ravel()
    if not np.isfinite(largest).all():
        raise InputError("X holds NaN or infinity. Remove those rows or fill them in.")
    return largest


def scale_columns(X: Matrix, factors: Vector) -> Matrix:
    if sparse.issparse(X):
        return sparse.csr_array((X.data * factors[X.indices], X.indices.copy(), X.indptr.copy()), X.shape)
    return X * factors


def scale_rows(X: Matrix, factors: Vector) -> Matrix:
    if sparse.issparse(X):
        data = X.data * factors.repeat(np.diff(X.indptr))
        return sparse.csr_array((data, X.indices.copy(), X.indptr.copy()), X.shape)
    return X * factors[:, None]


def normalize_columns(X: Matrix) -> tuple[Matrix, Vector]:
    """X with each column scaled so that its largest entry is about 1, and the units divided by."""
    units = round_scale(get_column_maxima(X))
    return scale_columns(X, 1 / units), units


def is_very_sparse(matrix: Matrix) -> bool:
    """Whether `matrix` is sparse enough for sparse products to be faster."""
    return sparse.issparse(matrix) and matrix.nnz <= MAX_SPARSE_DENSITY * matrix.shape[0] * matrix.shape[1]


def to_dense(matrix: Matrix) -> NDArray[np.float64]:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def take_rows(matrix: Matrix, indices: Indices) -> Matrix:
    """matrix[indices]. `take` is several times faster, but would first copy a Fortran-ordered matrix."""
    if sparse.issparse(matrix) or not matrix.flags.c_contiguous:
        return matrix[indices]
    return matrix.take(indices, axis=0)


def take_columns(matrix: Matrix, indices: Indices) -> Matrix:
    """matrix[:, indices] in the memory order of `matrix`, on which the rounding of a product depends."""
    if sparse.issparse(matrix):
        return matrix[:, indices]
    return np.asarray(matrix[:, indices], order="F" if matrix.strides[0] < matrix.strides[1] else "C")


def get_norm(vector: Vector) -> float:
    return float(vector.dot(vector)) ** 0.5


def get_row_norms(matrix: Matrix) -> Vector:
    if isinstance(matrix, np.ndarray):
        return np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
    return np.sqrt(matrix.power(2).sum(axis=1))


def count_groups(matrix: Matrix) -> int:
    """How many columns at the start of a sparse matrix share no row, the last aside; 0 if they are few."""
    if isinstance(matrix, np.ndarray) or matrix.shape[1] <= MIN_GROUPS:
        return 0
    matrix.sort_indices()
    second_columns = matrix.indices[matrix.indptr[:-1][np.diff(matrix.indptr) > 1] + 1]
    count = int(second_columns.min(initial=matrix.shape[1] - 1))
    return count if count >= MIN_GROUPS else 0


def split_groups(matrix: Matrix) -> tuple[Matrix | None, Matrix]:
    """The columns that `count_groups` counts, if any, and the rest, dense unless it is very sparse."""
    if not (count := count_groups(matrix)):
        return None, matrix
    rest = matrix[:, count:]
    return matrix[:, :count], rest if is_very_sparse(rest) else to_dense(rest)


def compute_gram(matrix: Matrix, weights: Vector) -> NDArray[np.float64]:
    """A' diag(weights) A. NumPy uses syrk for the product of an array with its own transpose."""
    if isinstance(matrix, np.ndarray) and matrix.size <= BLOCK_ENTRIES // 8:  # Here calls cost the most.
        return (matrix.T * weights).dot(matrix)
    if is_very_sparse(matrix):
        return (scale_rows(matrix, weights).T.tocsr() @ matrix).toarray()
    root, total = np.sqrt(weights), np.zeros((matrix.shape[1],) * 2)
    for block in iter_slices(*matrix.shape):
        scaled = to_dense(matrix[block]) * root[block, None]
        total += scaled.T @ scaled
    return total


def hash_indices(positions: Indices) -> Vector:
    """A pseudo-random number in [0, 1) for each index: much cheaper than a random generator."""
    return np.sin(positions + 1.0) * 1e6 % 1.0


def find_smallest(scores: Vector, count: int) -> Indices:
    """The indices of the `count` smallest scores, unordered."""
    return scores.argpartition(count)[:count] if count < len(scores) else np.arange(len(scores))


@cache
def _get_blas_libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


_limit_lock = Lock()


@contextmanager
def limit_blas_threads(count: int) -> Iterator[None]:
    """Limit BLAS's threads, unless they are at that limit already.

    A limit may hold for the whole process, and only the thread that set it can lift it. So a caller who
    finds it set must not change it: restoring that value later would make the limit permanent.
    """
    libraries, limit = _get_blas_libraries(), ExitStack()
    with _limit_lock:
        if any(library.get_num_threads() != count for library in libraries.lib_controllers):
            limit.enter_context(libraries.limit(limits=count))
    try:
        yield
    finally:
        with _limit_lock:
            limit.close()
