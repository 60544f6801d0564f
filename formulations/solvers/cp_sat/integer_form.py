"""The bounded pure integer program that CP-SAT is given, with the mapping back to the original."""

from dataclasses import dataclass, replace

import numpy as np

from formulations.core.accounting import Elimination, eliminate_accounting_rows
from formulations.core.program import LinearProgram, Vector
from formulations.core.propagation import Inequalities, propagate_bounds
from formulations.errors import UnsupportedError
from formulations.solvers.cp_sat.horizon import bound_columns
from formulations.solvers.cp_sat.scaling import find_cost_scale, scale_constraints

# Row activities are computed in doubles, which hold every integer up to this magnitude.
MAX_ACTIVITY = 2.0**53
# CP-SAT rejects an objective that could overflow 63 bits. One more bit covers the rounding of the test.
MAX_OBJECTIVE = 2.0**61


@dataclass(frozen=True, eq=False)
class IntegerForm:
    """A minimisation with integral data and finite bounds, whose fixed columns have no entries.

    Rows and columns keep the indices of the original program.
    """

    program: LinearProgram
    column_scales: Vector
    objective_scale: float
    """The objective of `program` divided by the original objective. Negative for a maximisation."""
    elimination: Elimination

    def scale_values(self, x: Vector) -> Vector:
        return np.clip(np.rint(x * self.column_scales), self.program.col_lower, self.program.col_upper)

    def restore_values(self, x: Vector) -> Vector:
        return self.elimination.restore_values(x / self.column_scales)


def build_integer_form(original: LinearProgram, start: Vector | None = None) -> IntegerForm | None:
    """Return the integer form, or None if bound propagation proves `original` infeasible.

    No added bound excludes `start`. Raises UnsupportedError unless the optimum is provably the same.
    """
    elimination = eliminate_accounting_rows(original)
    program, column_scales = scale_constraints(elimination.program)
    inequalities = Inequalities.from_program(program)
    bounds = propagate_bounds(program, inequalities)
    if bounds.is_infeasible or (program.row_lower > program.row_upper).any():
        return None
    if np.isinf(bounds.upper - bounds.lower).any():
        lower, upper = bound_columns(program, inequalities, bounds)
        if start is not None:
            point = np.clip(np.rint(start * column_scales), *bounds)
            lower, upper = np.fmin(lower, point), np.fmax(upper, point)
        bounds = propagate_bounds(replace(program, col_lower=lower, col_upper=upper), inequalities)
        if bounds.is_infeasible:
            return None

    is_fixed, magnitudes = bounds.lower == bounds.upper, np.abs(bounds).max(axis=0)
    cost, constants = program.cost * ~is_fixed, bounds.lower * is_fixed
    scale = find_cost_scale(cost) * (-1 if program.maximize else 1)
    largest_activity = max((abs(program.matrix) @ magnitudes).max(initial=0.0), magnitudes.sum())
    if largest_activity > MAX_ACTIVITY or np.abs(scale * cost) @ magnitudes > MAX_OBJECTIVE:
        raise UnsupportedError(
            "Scaled to integers, a constraint or the objective of this model could overflow in cp-sat. "
            "Tighten the largest bounds, or round the data to fewer digits."
        )
    matrix, shift = program.matrix.copy(), program.matrix @ constants
    matrix.data[np.repeat(is_fixed, np.diff(matrix.indptr))] = 0.0
    matrix.eliminate_zeros()
    rows = program.row_lower - shift, program.row_upper - shift
    offset = scale * program.evaluate_objective(constants)
    program = LinearProgram(np.rint(scale * cost), matrix, *rows, *bounds, program.integer, offset)
    return IntegerForm(program, column_scales, scale, elimination)
