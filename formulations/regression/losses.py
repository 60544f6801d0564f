"""The losses, each with its dual linear program.

Each loss is a maximum, loss(r) = max d·r over a set of multipliers d. Any d of that set with X'd = 0 has
loss(y - X beta) >= d·y for every beta, which gives both the dual program and the certificate of a fit.
"""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from formulations.core.program import Indices, Vector
from formulations.errors import InputError
from formulations.regression.sampling import get_scale
from formulations.solvers.dense.box_program import BoxProgram
from formulations.solvers.dense.matrices import Matrix, clip


@dataclass(frozen=True, eq=False)
class Pinball:
    """Σ weights[i] * max(below * r[i], above * r[i]), with below < 0 < above."""

    below: float
    above: float
    weights: Vector | None = None
    problem: ClassVar = "lad"

    @classmethod
    def for_quantile(cls, level: object) -> Pinball:
        if not isinstance(level, Real) or not 0 < float(level) < 1:
            raise InputError(f"quantile must be a number above 0 and below 1, not {level!r}.")
        return cls(float(level) - 1, float(level))

    @property
    def level(self) -> float:
        """The quantile that this loss estimates."""
        return self.above / (self.above - self.below)

    @property
    def tail(self) -> float:
        """min(level, 1 - level): the fraction of rows on the minority side of the fit."""
        return min(self.level, 1 - self.level)

    def with_weights(self, weights: Vector | None) -> Pinball:
        return Pinball(self.below, self.above, weights)

    def select_rows(self, rows: Indices) -> Pinball:
        """The loss of some of the rows."""
        return self if self.weights is None else self.with_weights(self.weights[rows])

    def apply_weights(self, values: Vector) -> Vector:
        """Multiply by the weights, in place."""
        return values if self.weights is None else np.multiply(values, self.weights, out=values)

    def get_subgradient(self, residuals: Vector) -> Vector:
        """The multipliers d that attain the loss."""
        slopes = np.multiply(residuals > 0, self.above - self.below)  # Several times faster than np.where.
        slopes += self.below
        return self.apply_weights(slopes)

    def compute_loss(self, residuals: Vector) -> float:
        part = np.maximum(residuals, 0)
        over = self.apply_weights(part).sum()
        under = self.apply_weights(np.minimum(residuals, 0, out=part)).sum()
        return float(self.above * over + self.below * under)

    def project_multipliers(self, d: Vector) -> Vector:
        """The nearest multipliers that the loss allows."""
        weights = 1.0 if self.weights is None else self.weights
        return clip(d, self.below * weights, self.above * weights)

    def build_program(self, A: Matrix, y: Vector, rhs: Vector | None = None) -> BoxProgram:
        """max y·d  s.t.  A'd = rhs, by default 0,  below <= d / weights <= above."""
        weights = np.ones(len(y)) if self.weights is None else self.weights
        rhs = np.zeros(A.shape[1]) if rhs is None else rhs
        return BoxProgram(A, y, rhs, self.below * weights, self.above * weights)

    def extract_multipliers(self, x: Vector) -> Vector:
        """d, from a solution `x` of the program on all rows."""
        return x

    def estimate_scale(self, y: Vector) -> float:
        """The magnitude of the values of `y` that determine the fit."""
        return get_scale(y)

    def compute_dual(self, program: BoxProgram, weights: Vector) -> Vector:
        """The dual values of `program` that correspond to the fit `weights`."""
        return weights

    def read_solution(self, model: Any) -> Vector:
        """The solution of `build_program`, from the solved Pyomo model of the dual."""
        return self.apply_weights(np.array([variable.value for variable in model.d.values()]))


@dataclass(frozen=True)
class Minimax:
    """max |r[i]|."""

    weights: ClassVar = None
    problem: ClassVar = "chebyshev"

    def with_weights(self, weights: Vector | None) -> Minimax:
        assert weights is None, "a weighted minimax fit scales its rows"
        return self

    def compute_loss(self, residuals: Vector) -> float:
        return float(max(residuals.max(), -residuals.min()))

    def project_multipliers(self, d: Vector) -> Vector:
        """Multipliers that the loss allows: Σ|d| <= 1."""
        return d / max(np.abs(d).sum(), 1.0)

    def build_program(self, A: Matrix, y: Vector) -> BoxProgram:
        """The dual with both sides of every row."""
        both = sparse.vstack([A, A], format="csr") if sparse.issparse(A) else np.vstack([A, A])
        signs = np.repeat([1.0, -1.0], len(y))
        return self.build_one_sided_program(both, np.tile(y, 2), signs, float(abs(A).mean()) or 1.0)

    def build_one_sided_program(self, A: Matrix, y: Vector, signs: Vector, height: float) -> BoxProgram:
        """max Σ signs y x  s.t.  Σ signs A x = 0,  Σ x = 1,  x >= 0: the dual of min z, signs * r <= z.

        The dual values are the weights of A's columns, then z / `height`.
        """
        count, k = A.shape
        level = np.full((count, 1), height)
        if sparse.issparse(A):
            columns = sparse.hstack([sparse.diags_array(signs) @ A, sparse.csr_array(level)], format="csr")
        else:
            columns = np.hstack([A * signs[:, None], level])
        # Σx = 1 keeps x from the upper bound, which is there because the kernel needs one.
        rhs = np.append(np.zeros(k), height)
        return BoxProgram(columns, signs * y, rhs, np.zeros(count), np.full(count, 2.0))

    def extract_multipliers(self, x: Vector) -> Vector:
        """d, from a solution `x` of the program on all rows."""
        return np.subtract(*np.split(x, 2))

    estimate_scale = compute_loss

    def compute_dual(self, program: BoxProgram, weights: Vector) -> Vector:
        """The dual values of `program` that correspond to the fit `weights`."""
        return np.append(weights, program.price_columns(np.append(weights, 0.0)).max() / program.rhs[-1])

    def read_solution(self, model: Any) -> Vector:
        """The solution of `build_program`, from the solved Pyomo model of the dual."""
        return np.array([d.value for d in model.d.values()] + [-e.value for e in model.e.values()])


Loss = Pinball | Minimax
ABSOLUTE_LOSS = Pinball(-1.0, 1.0)
