"""The shape of program that the kernel solves, and how solving one can fail."""

import math
from dataclasses import dataclass
from time import perf_counter

from formulations.core.program import Vector
from formulations.solvers.dense.matrices import Matrix


class NumericalError(ArithmeticError):
    """The program has no solution, or the arithmetic could not find one."""


class InfeasibleBoxError(NumericalError):
    """No point of the box satisfies the rows."""


@dataclass(frozen=True, eq=False)
class BoxProgram:
    """max cost·x  s.t.  A'x = rhs,  lower <= x <= upper, with every bound finite.

    A is `columns`: N x k with N >= k, one row for each variable. The dual is unconstrained,

        min rhs·dual + Σ max(lower[i] r[i], upper[i] r[i]),   r = cost - A dual,

    so every `dual` is feasible, and so is every basis for the dual simplex method.
    """

    columns: Matrix
    cost: Vector
    rhs: Vector
    lower: Vector
    upper: Vector
    deadline: float = math.inf
    """The value of `perf_counter` after which no further iteration starts."""

    def check_deadline(self) -> None:
        if perf_counter() > self.deadline:
            raise TimeoutError

    def price_columns(self, dual: Vector) -> Vector:
        return self.cost - self.columns.dot(dual)


@dataclass(frozen=True, eq=False)
class Iterate:
    """An approximate solution. `basis_scores` is large for the variables that are likely to be basic."""

    x: Vector
    dual: Vector
    basis_scores: Vector
    iterations: int = 0
