"""The normal equations A' diag(weights) A x = b, which most of the kernel's arithmetic goes into.

If A is sparse and starts with many columns that share no row, as the dummies of one factor do, their part of
the matrix is diagonal. Only the Schur complement of that part is then factorised:

    [ D   C ]
    [ C'  N ]      S = N - C' D⁻¹ C.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import lapack

from formulations.core.program import Vector
from formulations.solvers.dense.box_program import NumericalError
from formulations.solvers.dense.matrices import Matrix, compute_gram, split_groups, to_dense

# Added to the diagonal, relative to it. Just above what forming a Gram matrix loses, and raised on failure.
RIDGES = (1e-14, 1e-11, 1e-8, 1e-5)


class Cholesky:
    """Solves with a positive semi-definite matrix, regularised in the directions in which it is singular."""

    def __init__(self, matrix: NDArray[np.float64], minus: NDArray[np.float64] | None = None) -> None:
        for ridge in RIDGES:
            shifted = matrix.copy()
            diagonal = shifted.ravel()[:: len(matrix) + 1]
            diagonal *= 1 + ridge
            diagonal[diagonal <= 0] = np.inf
            if minus is not None:
                shifted -= minus
            self._factor, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True, clean=False)
            if not failed:
                return
        raise NumericalError("the normal equations are not positive definite")

    def solve(self, rhs: Vector) -> Vector:
        return lapack.dpotrs(self._factor, rhs, lower=True)[0]

    def whiten(self, directions: Matrix) -> Matrix:
        """T @ directions, where T T' is the inverse of the matrix."""
        return lapack.dtrtrs(self._factor, directions, lower=True, trans=True)[0]


class GroupedCholesky:
    """A Cholesky for a matrix whose first block is diagonal."""

    def __init__(self, diagonal: Vector, cross: Matrix, corner: Matrix) -> None:
        self._inverse = np.divide(1, diagonal, out=np.zeros(len(diagonal)), where=diagonal > 0)
        self._cross = cross * self._inverse[:, None]
        self._schur = Cholesky(corner, minus=compute_gram(cross, self._inverse))

    def solve(self, rhs: Vector) -> Vector:
        first, last = rhs[: len(self._inverse)], rhs[len(self._inverse) :]
        rest = self._schur.solve(last - first @ self._cross)
        return np.concatenate([first * self._inverse - self._cross @ rest, rest])

    def whiten(self, directions: Matrix) -> Matrix:
        first, last = directions[: len(self._inverse)], directions[len(self._inverse) :]
        rest = self._schur.whiten(last)
        return np.concatenate([first * np.sqrt(self._inverse)[:, None] - self._cross @ rest, rest])


class NormalEquations:
    """The normal equations of one matrix, ready to be factorised for any weights of its rows."""

    def __init__(self, A: Matrix) -> None:
        groups, self._rest = split_groups(A)
        self._groups = None if groups is None else groups.T.tocsr()

    def factorise(self, weights: Vector) -> Cholesky | GroupedCholesky:
        corner = compute_gram(self._rest, weights)
        if (groups := self._groups) is None:
            return Cholesky(corner)
        layout = groups.indices, groups.indptr
        weighted = sparse.csr_array((groups.data * weights[groups.indices], *layout), groups.shape)
        squares = sparse.csr_array((weighted.data * groups.data, *layout), groups.shape)
        return GroupedCholesky(squares @ np.ones(len(weights)), to_dense(weighted @ self._rest), corner)
