"""The optimality certificate of a fit, computed from all rows and independently of the solver.

For multipliers d that the loss allows and with [1, X]'d = 0, no coefficients have a loss below d·y = d·r.
In floating point [1, X]'d is only nearly zero. If a fraction e of d's norm lies in the span of the columns, d
is exactly feasible for columns rotated by the angle e, which changes the loss by about that fraction. So

    gap = loss(r) - d·r + e * loss(r).
"""

import numpy as np

from formulations.core.program import Vector
from formulations.solvers.dense.matrices import EPSILON, Matrix, get_norm, iter_blocks

GAP_TOLERANCE = 1e-9  # No coefficients have a loss that is lower by more than this fraction, plus rounding.


def compute_duality_gap(objective: float, residuals: Vector, d: Vector, projection_norm: float) -> float:
    """A bound on `objective` minus the optimum. `projection_norm` is that of d on the span."""
    fraction = projection_norm / (get_norm(d) or 1.0)
    # No loss is negative, so the gap is never more than the objective. NaN passes through.
    return float(np.minimum(np.maximum(objective - d @ residuals, 0) + fraction * objective, objective))


def get_residual_rounding(X: Matrix, y: Vector, slopes: Vector, offset: float) -> Vector:
    """The rounding error to expect in each of y - (X @ slopes + offset)."""
    errors = np.abs(y) + abs(offset)
    for block, part in iter_blocks(X):
        errors[block] += abs(part) @ np.abs(slopes)
    errors *= EPSILON * np.sqrt(len(slopes) + 2)  # The errors of a sum's terms add like a random walk.
    return errors
